#include "core/inspect/diagnose/checks/compare_tables.h"

#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "core/inspect/diagnose/checks/check_table.h"
#include "core/inspect/diagnose/checks/identify_table.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/expectation.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/report/position_findings.h"
#include "core/inspect/diagnose/report/report.h"

namespace posenc::diagnose {
namespace {

// One of the two tables, and what it is by itself.
struct Side {
  DumpedTable table;
  std::optional<IdentifiedSpec> identified;
  Outcome outcome;
};

// The other table's own rows decide whether the two match. If they do not, its
// spec is what explains the difference.
class Comparison : public std::enable_shared_from_this<Comparison> {
 public:
  Comparison(Session& session, const Question& question, Continuation then)
      : session_(session),
        question_(question),
        then_(std::move(then)),
        own_({DumpedTable::Read(question.subject, nullptr)}),
        other_({DumpedTable::Read(*question.against, nullptr)}) {}

  void Start() {
    IdentifySide(question_.subject, own_);
    IdentifySide(*question_.against, other_);
    session_.steps.Then([self = shared_from_this()] { self->CompareRows(); });
  }

 private:
  void IdentifySide(const TableDumps& dumps, Side& side) {
    session_.steps.Then([this, &dumps, &side] {
      IdentifyTable(
          session_, dumps, question_.positions,
          [&side](std::optional<IdentifiedSpec> identified, Outcome outcome) {
            side.identified = std::move(identified);
            side.outcome = std::move(outcome);
          });
    });
  }

  Continuation Next(void (Comparison::*step)(Outcome)) {
    return [self = shared_from_this(), step](Outcome outcome) {
      (*self.*step)(std::move(outcome));
    };
  }

  bool OnlyOtherMergesBiases() const;
  Finding ShapeFinding() const;
  void CompareRows();
  void CompareWithSpec(Outcome by_rows);
  void MergeOutcomes(Outcome by_spec);
  void Finish(Outcome outcome);

  Session& session_;
  const Question& question_;
  const Continuation then_;
  Side own_;
  Side other_;
  Outcome by_rows_;
};

// Such a difference is within bfloat16's rounding, and changes the model.
bool Comparison::OnlyOtherMergesBiases() const {
  return other_.identified && other_.identified->spec.has_alibi() &&
         other_.table.format == Format::kBfloat16 &&
         own_.table.format != Format::kBfloat16 &&
         AnyNeighboursMerge(Sample::Spread(other_.table.rows),
                            Consecutive(other_.table.rows.count));
}

Finding Comparison::ShapeFinding() const {
  return {
      v1::FINDING_CODE_SHAPE_MISMATCH,
      absl::StrCat("the table has the shape ", question_.subject.ShapeInWords(),
                   ", and the other ", question_.against->ShapeInWords()),
      "dump the same positions and channels of both"};
}

void Comparison::CompareRows() {
  const Rows& rows = own_.table.rows;
  const Rows& other = other_.table.rows;
  if (rows.count != other.count || rows.width != other.width ||
      OnlyOtherMergesBiases()) {
    return CompareWithSpec({});
  }
  Expectation expectation = ExpectTable(other, {Consecutive(other.count)});
  if (other_.identified && other_.identified->formula &&
      std::ssize(other_.identified->formula->model.channels) == other.width &&
      other_.identified->context.positions.count == other.count) {
    const IdentifiedSpec& identified = *other_.identified;
    const Formula& formula = *identified.formula;
    expectation.amplitude = std::abs(formula.model.amplitude);
    // Each of the two may have float32 noise of its own.
    expectation.predictor = [rows_of_other = expectation.predictor,
                             evaluator = WaveEvaluator(formula.model),
                             coordinates = formula.Coordinates(identified.Place(
                                 identified.context.positions)),
                             allowed = Row()](int64_t number, const Row& seen,
                                              Row& expected) mutable {
      rows_of_other(number, seen, expected);
      allowed = expected;
      const double noise = evaluator.Allow(coordinates.at(number), allowed);
      for (int c = 0; c < seen.width(); ++c) {
        expected.slack[c] += 2 * allowed.slack[c];
      }
      return 2 * noise;
    };
  }
  if (other_.identified) expectation.explainers.clear();
  CompareAndExplain(session_, rows, std::move(expectation),
                    Next(&Comparison::CompareWithSpec));
}

void Comparison::CompareWithSpec(Outcome by_rows) {
  const bool compared = by_rows.details.has_max_error();
  if (compared && (by_rows.findings.empty() || !other_.identified)) {
    return Finish(std::move(by_rows));
  }
  if (!other_.identified) return Finish(Outcome::Fault(ShapeFinding()));
  by_rows_ = std::move(by_rows);

  v1::EncodingSpec spec = other_.identified->spec;
  if (OnlyOtherMergesBiases()) {
    spec.mutable_alibi()->set_compatibility(v1::COMPATIBILITY_FALCON_BFLOAT16);
  }
  if (spec.has_rotary() && own_.table.rotary &&
      other_.identified->formula->arrangement.repeat == Arrangement::kOnce) {
    // The other table does not show its pairing.
    spec.mutable_rotary()->set_pairing(own_.table.rotary->repeat ==
                                               Arrangement::kEachTwice
                                           ? v1::PAIRING_INTERLEAVED
                                           : v1::PAIRING_HALF);
  }
  const absl::StatusOr<Reference> reference = Reference::Open(session_, spec);
  if (!reference.ok()) return session_.Check(reference.status());
  GivenPositions positions = question_.positions;
  positions.placement = other_.identified->Place(positions.placement);
  positions.stated |=
      other_.identified->shift != 0 || other_.identified->step != 1;
  CheckTable(session_, question_.subject, *reference, positions,
             Next(&Comparison::MergeOutcomes));
}

void Comparison::MergeOutcomes(Outcome by_spec) {
  std::vector<Finding>& findings = by_spec.findings;
  if (own_.table.rows.count != other_.table.rows.count &&
      (findings.empty() ||
       (findings[0].code != v1::FINDING_CODE_SHAPE_MISMATCH &&
        findings[0].code != v1::FINDING_CODE_AXES_SWAPPED))) {
    findings.insert(findings.begin(), ShapeFinding());
  }
  if (findings.empty()) {
    for (Finding finding : std::exchange(other_.outcome.findings, {})) {
      finding.fault = "the fault is in the other table: " + finding.fault;
      findings.push_back(std::move(finding));
    }
  }
  if (findings.empty()) findings = by_rows_.findings;
  if (by_rows_.details.has_error_map()) {
    *by_spec.details.mutable_error_map() = by_rows_.details.error_map();
  }
  if (by_rows_.details.has_max_error()) {
    by_spec.details.set_max_error(by_rows_.details.max_error());
  }
  Finish(std::move(by_spec));
}

void Comparison::Finish(Outcome outcome) {
  v1::Diagnosis& details = outcome.details;
  outcome.unknown = false;
  outcome.summary = absl::StrCat("The tables match; the largest difference is ",
                                 Show(details.max_error(), 2), ".");
  outcome.notes.clear();
  for (const auto& [name, side] :
       {std::pair("This table", &own_), {"The other table", &other_}}) {
    absl::string_view summary = side->outcome.summary;
    if (summary.empty() ||
        (!side->identified && !side->outcome.findings.empty())) {
      continue;
    }
    const bool is_subject = absl::ConsumePrefix(&summary, "The table");
    outcome.notes.push_back(
        absl::StrCat(name, is_subject ? "" : ": ", summary));
  }
  for (Finding finding : other_.outcome.findings) {
    finding.fault = "in the other table, " + finding.fault;
    // Its NaNs and infinities could not be compared, so they are a finding.
    if (finding.code == v1::FINDING_CODE_NON_FINITE) {
      outcome.findings.push_back(std::move(finding));
    } else {
      outcome.notes.push_back(
          ToMessage(finding, /*in_embeddings=*/false).message());
    }
  }
  details.set_precision(own_.outcome.details.precision());
  if (other_.identified && !details.has_spec()) {
    *details.mutable_spec() = other_.identified->spec;
  }
  details.clear_fitted_spec();
  if (own_.outcome.details.has_fitted_spec()) {
    *details.mutable_fitted_spec() = own_.outcome.details.fitted_spec();
  }
  then_(std::move(outcome));
}

}  // namespace

void CompareTables(Session& session, const Question& question,
                   Continuation then) {
  std::make_shared<Comparison>(session, question, std::move(then))->Start();
}

}  // namespace posenc::diagnose
