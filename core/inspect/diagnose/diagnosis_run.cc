#include "core/inspect/diagnose/diagnosis_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "core/inspect/diagnose/checks/check_embeddings.h"
#include "core/inspect/diagnose/checks/check_table.h"
#include "core/inspect/diagnose/checks/compare_tables.h"
#include "core/inspect/diagnose/read/header_checks.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace diagnose {
namespace {

constexpr double kDefaultTolerance = 1e-3;

// What positions must lie in. Without a spec, any number of axes will do.
absl::StatusOr<PositionDomain> DomainFor(const Question& question,
                                         int64_t axes) {
  if (question.reference) {
    return question.reference->checked().signature().domain;
  }
  if (axes < 1 || axes > std::ssize(Point{})) {
    return InvalidArgument("positions has ", axes, " axes; use from 1 to ",
                           Point{}.size());
  }
  return PositionDomain{.axes = static_cast<int>(axes)};
}

absl::StatusOr<GivenPositions> ReadPositions(const v1::DiagnoseHeader& header,
                                             const Question& question) {
  const v1::Positions& positions = header.positions();
  const int axes =
      std::max(1, positions.integers().axes() | positions.reals().axes());
  POSENC_ASSIGN_OR_RETURN(PositionDomain domain, DomainFor(question, axes));
  if (!positions.has_integers() && !positions.has_reals()) {
    const v1::PositionRange& range = positions.range();
    if (FindDump(header, v1::DUMP_ROLE_POSITIONS) < 0) {
      POSENC_RETURN_IF_ERROR(domain.CheckRange("positions", range.start(), 1));
    }
    // Rows past the end of a table are a finding, and no error.
    POSENC_RETURN_IF_ERROR(PositionDomain().CheckRange(
        "positions", range.start(), range.length() == 0 ? 1 : range.length()));
    return GivenPositions{{range.length(), 1,
                           [start = range.start()](int64_t row) {
                             return Point{static_cast<double>(
                                 std::min(start + row, kMaxPosition))};
                           }},
                          positions.has_range()};
  }
  POSENC_ASSIGN_OR_RETURN(
      const RequestedPositions checked,
      RequestedPositions::Create("positions", positions, domain));
  if (checked.size() == 0) {
    return InvalidArgument("positions is an empty list; give one for each row");
  }
  return GivenPositions{
      {checked.size(), axes,
       [&positions, axes](int64_t row) {
         Point point = {};
         for (int axis = 0; axis < axes; ++axis) {
           point[axis] = positions.has_reals()
                             ? positions.reals().values(row * axes + axis)
                             : positions.integers().values(row * axes + axis);
         }
         return point;
       }},
      true};
}

absl::StatusOr<GivenPositions> ReadPositions(const DumpView& view,
                                             const Question& question) {
  const v1::TensorInfo& info = view.dump.info();
  const int axes = info.shape_size() == 2 ? info.shape(1) : 1;
  POSENC_ASSIGN_OR_RETURN(const PositionDomain domain,
                          DomainFor(question, axes));
  const size_t piece = axes * kChunkBytes;
  for (size_t at = 0; at < view.bytes.size(); at += piece) {
    POSENC_RETURN_IF_ERROR(domain
                               .ReadList("positions", info.dtype(),
                                         view.bytes.subspan(at, piece), axes,
                                         at / sizeof(double))
                               .status());
  }
  return GivenPositions{
      {info.shape(0), axes,
       [bytes = view.bytes, dtype = info.dtype(), axes](int64_t row) {
         Point point = {};
         for (int axis = 0; axis < axes; ++axis) {
           point[axis] = ElementAsDouble(
               dtype, &bytes[(row * axes + axis) * sizeof(double)]);
         }
         return point;
       }},
      true};
}

v1::Diagnosis Report(Outcome outcome, const Question& question) {
  v1::Diagnosis diagnosis = std::move(outcome.details);
  for (const Finding& finding : outcome.findings) {
    *diagnosis.add_findings() =
        ToMessage(finding, question.before ? question.subject.values.shape()
                                           : std::vector<int64_t>());
  }
  for (std::string& note : outcome.notes) diagnosis.add_notes(std::move(note));
  if (question.reference) {
    *diagnosis.mutable_spec() = question.reference->spec();
  }
  if (outcome.findings.empty()) {
    diagnosis.set_verdict(outcome.unknown ? v1::VERDICT_UNKNOWN
                                          : v1::VERDICT_OK);
    diagnosis.set_summary(outcome.summary);
  } else {
    diagnosis.set_verdict(v1::VERDICT_FAULT);
    diagnosis.set_summary(diagnosis.findings(0).message());
  }
  return diagnosis;
}

// A rotary or ALiBi spec gives the table only at the positions that were
// fitted.
void ReportPositions(const IdentifiedSpec& identity,
                     const v1::DiagnoseHeader& header, Outcome& outcome) {
  const RowPositions placement = identity.Place(identity.context.positions);
  v1::Positions& positions = *outcome.details.mutable_positions();
  const double first = placement.at(0)[0];
  if (identity.step == 1 && first == std::floor(first) &&
      !header.positions().has_integers() && !header.positions().has_reals()) {
    positions.mutable_range()->set_start(first);
    positions.mutable_range()->set_length(placement.count);
    return;
  }
  for (int64_t row = 0;
       row < placement.count && placement.count <= kMaxListedCoordinates;
       ++row) {
    positions.mutable_reals()->add_values(placement.at(row)[0]);
  }
}

}  // namespace
}  // namespace diagnose

struct DiagnosisRun::State {
  void Start();

  v1::DiagnoseHeader header;
  diagnose::Session session;
  diagnose::Question question;
  v1::Diagnosis diagnosis;
};

void DiagnosisRun::State::Start() {
  const diagnose::Continuation answer = [this](diagnose::Outcome outcome) {
    diagnosis = diagnose::Report(std::move(outcome), question);
    if (diagnosis.has_positions() ||
        diagnose::FindDump(header, v1::DUMP_ROLE_POSITIONS) >= 0) {
      return;
    }
    *diagnosis.mutable_positions() = header.positions();
    if (!question.positions.stated) {
      diagnosis.mutable_positions()->mutable_range();
    }
  };
  if (question.before) return CheckEmbeddings(session, question, answer);
  if (question.against) return CompareTables(session, question, answer);
  if (question.reference) {
    return CheckTable(session, question.subject, *question.reference,
                      question.positions, answer);
  }
  IdentifyTable(
      session, question.subject, question.positions,
      [=, this](const std::optional<diagnose::IdentifiedSpec>& identity,
                diagnose::Outcome outcome) {
        if (identity && (identity->shift != 0 || identity->step != 1)) {
          diagnose::ReportPositions(*identity, header, outcome);
        }
        if (identity && !outcome.findings.empty()) {
          outcome.notes.insert(outcome.notes.begin(),
                               "Apart from that: " + outcome.summary);
        }
        answer(std::move(outcome));
      });
}

absl::StatusOr<DiagnosisRun> DiagnosisRun::Create(
    TableCache& cache, const v1::DiagnoseHeader& header) {
  POSENC_RETURN_IF_ERROR(diagnose::CheckHeader(header));
  auto state = std::make_unique<State>(
      State{header,
            {cache,
             header.has_tolerance() ? header.tolerance()
                                    : diagnose::kDefaultTolerance,
             header.want_error_map()}});
  diagnose::Question& question = state->question;
  if (header.has_spec()) {
    POSENC_ASSIGN_OR_RETURN(
        question.reference,
        diagnose::Reference::Open(state->session, header.spec()));
  }
  POSENC_ASSIGN_OR_RETURN(question.positions,
                          diagnose::ReadPositions(state->header, question));
  if (header.has_seq_axis()) question.seq_axis = header.seq_axis();
  if (header.has_scale()) question.scale = header.scale();
  return DiagnosisRun(std::move(state));
}

DiagnosisRun::DiagnosisRun(std::unique_ptr<State> state)
    : state_(std::move(state)) {}
DiagnosisRun::DiagnosisRun(DiagnosisRun&&) noexcept = default;
DiagnosisRun& DiagnosisRun::operator=(DiagnosisRun&&) noexcept = default;
DiagnosisRun::~DiagnosisRun() = default;

int64_t DiagnosisRun::working_bytes() const {
  // A few copies of a sample, as doubles with their slack, or else the
  // checksums that find duplicates. A sample has at most a few hundred rows.
  int64_t values = 0;
  int64_t width = 0;
  for (const v1::Dump& dump : state_->header.dumps()) {
    values += ElementCount(dump.info().shape());
    width += std::min<int64_t>(*dump.info().shape().rbegin(), kMaxWidth);
  }
  return std::min(96 * values + 2 * kMiB, 48 * kMiB + 6 * kKiB * width);
}

absl::Status DiagnosisRun::Begin(const std::vector<ByteSpan>& dumps) {
  const v1::DiagnoseHeader& header = state_->header;
  const auto view =
      [&](v1::DumpRole role) -> std::optional<diagnose::DumpView> {
    const int index = diagnose::FindDump(header, role);
    if (index < 0) return std::nullopt;
    return diagnose::DumpView{header.dumps(index), dumps[index]};
  };
  diagnose::Question& question = state_->question;
  question.subject = {*view(v1::DUMP_ROLE_SUBJECT),
                      view(v1::DUMP_ROLE_SUBJECT_SINES)};
  question.before = view(v1::DUMP_ROLE_BEFORE);
  if (const auto against = view(v1::DUMP_ROLE_AGAINST)) {
    question.against = {*against, view(v1::DUMP_ROLE_AGAINST_SINES)};
  }
  if (const auto positions = view(v1::DUMP_ROLE_POSITIONS)) {
    POSENC_ASSIGN_OR_RETURN(question.positions,
                            diagnose::ReadPositions(*positions, question));
  }
  state_->session.steps.Then([state = state_.get()] { state->Start(); });
  return absl::OkStatus();
}

absl::Status DiagnosisRun::Step() {
  state_->session.steps.Step();
  return state_->session.status;
}

bool DiagnosisRun::done() const { return state_->session.steps.done(); }

const v1::Diagnosis& DiagnosisRun::diagnosis() const {
  return state_->diagnosis;
}

}  // namespace posenc
