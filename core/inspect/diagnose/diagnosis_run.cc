#include "core/inspect/diagnose/diagnosis_run.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "core/inspect/diagnose/checks/check_biases.h"
#include "core/inspect/diagnose/checks/check_embeddings.h"
#include "core/inspect/diagnose/checks/check_frequencies.h"
#include "core/inspect/diagnose/checks/check_table.h"
#include "core/inspect/diagnose/checks/compare_tables.h"
#include "core/inspect/diagnose/checks/identify_table.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/read/biases.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/header_checks.h"
#include "core/inspect/diagnose/read/positions.h"
#include "core/inspect/diagnose/read/question.h"
#include "core/inspect/diagnose/report/report.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr double kDefaultTolerance = 1e-3;

}  // namespace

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
  if (const auto biases = diagnose::Biases::Read(question)) {
    return CheckBiases(session, question, *biases, answer);
  }
  if (auto outcome = CheckFrequencies(question)) {
    return answer(*std::move(outcome));
  }
  if (question.reference) {
    return CheckTable(session, question.subject, *question.reference,
                      question.positions, answer);
  }
  IdentifyTable(
      session, question.subject, question.positions,
      [=, this](const std::optional<diagnose::IdentifiedSpec>& identified,
                diagnose::Outcome outcome) {
        if (identified && (identified->shift != 0 || identified->step != 1)) {
          diagnose::ReportPositions(*identified, header, outcome);
        }
        if (identified && !outcome.findings.empty()) {
          outcome.notes.insert(outcome.notes.begin(),
                               "Apart from that: " + outcome.summary);
        }
        answer(std::move(outcome));
      });
}

absl::StatusOr<DiagnosisRun> DiagnosisRun::Create(
    TableCache& cache, const v1::DiagnoseHeader& header) {
  POSENC_RETURN_IF_ERROR(diagnose::CheckHeader(header));
  auto state = std::make_unique<State>(State{
      header,
      {cache, header.has_tolerance() ? header.tolerance() : kDefaultTolerance,
       header.want_error_map()}});
  diagnose::Question& question = state->question;
  if (header.has_spec()) {
    v1::EncodingSpec spec = header.spec();
    // Cached keys have their amplitude already.
    if (diagnose::FindDump(header, v1::DUMP_ROLE_FROM_POSITIONS) >= 0) {
      spec.mutable_rotary()->set_amplitude(1);
    }
    POSENC_ASSIGN_OR_RETURN(question.reference,
                            diagnose::Reference::Open(state->session, spec));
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
  int64_t indices = 0;  // Each takes a few bits, to find patterns.
  for (const v1::Dump& dump : state_->header.dumps()) {
    values += ElementCount(dump.info().shape());
    width += std::min<int64_t>(*dump.info().shape().rbegin(), kMaxWidth);
    for (const int64_t length : dump.info().shape()) {
      if (dump.info().shape_size() > 1) indices += length;
    }
  }
  return std::min(96 * values + 2 * kMiB, 48 * kMiB + 6 * kKiB * width) +
         2 * indices;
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
  if (const auto from = view(v1::DUMP_ROLE_FROM_POSITIONS)) {
    POSENC_ASSIGN_OR_RETURN(question.from_positions,
                            diagnose::ReadPositions(*from, question));
  }
  question.learned_table = view(v1::DUMP_ROLE_LEARNED_TABLE);
  if (const auto& table = question.learned_table) {
    const v1::Dtype dtype = table->dump.info().dtype();
    for (size_t at = 0; at < table->bytes.size(); at += DtypeSize(dtype)) {
      if (std::isfinite(ElementAsDouble(dtype, table->bytes.data() + at))) {
        continue;
      }
      return InvalidArgument(
          "the learned table holds NaN or infinity, so nothing can be checked "
          "against it; diagnose the table by itself");
    }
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
