#include "core/inspect/diagnose/checks/check_embeddings.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/expectation.h"
#include "core/inspect/diagnose/explain/angles.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/explain/rotation.h"
#include "core/inspect/diagnose/explain/row_explainer.h"
#include "core/inspect/diagnose/explain/wave_search.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/embeddings.h"
#include "core/inspect/diagnose/read/token_positions.h"
#include "core/inspect/diagnose/report/embeddings_findings.h"
#include "core/inspect/diagnose/report/table_findings.h"

namespace posenc::diagnose {
namespace {

// What the rows hold if nothing was done: zeros, but for cosines of 1.
Predictor PredictUntouched(std::vector<Channel> turning = {}) {
  return [turning = std::move(turning)](int64_t, const Row&, Row& expected) {
    for (int c = 0; c < expected.width(); ++c) {
      expected.values[c] = !turning.empty() && turning[c].cosine;
      expected.slack[c] = 0;
    }
    return 0.0;
  };
}

bool TurnsNothing(const v1::RotarySpec& rotary) {
  return rotary.has_proportional() &&
         rotary.proportional().turning_pairs() == 0;
}

class EmbeddingsCheck : public std::enable_shared_from_this<EmbeddingsCheck> {
 public:
  EmbeddingsCheck(Session& session, const Question& question, int seq_axis,
                  RowContext context, Continuation then)
      : session_(session),
        question_(question),
        embeddings_(
            Embeddings::Read(*question.before, question.subject.values)),
        seq_axis_(seq_axis),
        context_(std::move(context)),
        then_(std::move(then)),
        scale_(question.scale.value_or(1)) {}

  void CheckAdded(const Reference& reference);
  void CheckRotated(const Reference& reference);
  void CheckUnchanged();
  void IdentifyEither();

 private:
  Continuation Next(void (EmbeddingsCheck::*step)(Outcome)) {
    return [self = shared_from_this(), step](Outcome outcome) {
      (*self.*step)(std::move(outcome));
    };
  }

  // Allows for a table in a narrower format than the embeddings'.
  Rows WithTablePrecision(Rows rows) {
    table_format_ = NarrowestFormat(Sample::Spread(rows));
    if (Epsilon(table_format_) <= Epsilon(embeddings_.format)) return rows;
    return WithMoreSlack(std::move(rows), Precision::Of(table_format_));
  }
  Rows Added() { return WithTablePrecision(embeddings_.Added(scale_)); }
  Rows Rotation(const RotarySlice& slice) {
    return WithTablePrecision(RecoverRotation(embeddings_, slice, scale_));
  }

  void CompareApplied(const Rows& rows, Expectation expectation,
                      const Predictor& untouched, Continuation then);
  RotarySlice ChooseSlice(const v1::EncodingSpec& spec);
  bool IdentifyRotation();  // False if they were not rotated.
  void IdentifyAdded();
  void CheckLearned(const Rows& rows);
  void TakeIdentified(const std::optional<IdentifiedSpec>& identified,
                      Outcome outcome);

  void Finish(Outcome outcome);

  Session& session_;
  const Question& question_;
  const Embeddings embeddings_;
  const int seq_axis_;
  RowContext context_;
  const Continuation then_;
  double scale_;
  Format table_format_ = Format::kFloat64;
};

void EmbeddingsCheck::CompareApplied(const Rows& rows, Expectation expectation,
                                     const Predictor& untouched,
                                     Continuation then) {
  const Explanation not_applied = {
      {NotAppliedFinding(context_.use, embeddings_.shape)}, untouched};
  expectation.explainers.insert(
      expectation.explainers.begin(),
      ExplainByTrying([not_applied] { return std::vector{not_applied}; }));
  const bool shows_nothing = Sample::Spread(rows).Fits(untouched);
  CompareAndExplain(
      session_, rows, std::move(expectation),
      [shows_nothing, then = std::move(then)](Outcome outcome) {
        if (shows_nothing && outcome.findings.empty()) {
          outcome.unknown = true;
          outcome.summary =
              "These embeddings would look the same with and without the "
              "encoding; dump nonzero ones, past position 0, in float32.";
        }
        then(std::move(outcome));
      });
}

void EmbeddingsCheck::CheckAdded(const Reference& reference) {
  context_.use = RowSource::kAdded;
  Expectation expectation =
      ExpectSpec(session_, reference, Formula::Of(reference.spec()), context_);
  scale_ = embeddings_.FitScale(
      scale_, expectation.predictor, [&](const Sample& sample) {
        return std::any_of(expectation.explainers.begin(),
                           expectation.explainers.end(),
                           [&](const Explainer& explain) {
                             return explain(sample, false).has_value();
                           });
      });
  const Rows added = Added();
  const std::optional<Formula> formula = Formula::Of(reference.spec());
  const bool all_at_zero = formula && AreAllAtZero(*formula, context_.positions,
                                                   Sample::Spread(added));
  CompareApplied(
      added, std::move(expectation), PredictUntouched(),
      [all_at_zero, finish = Next(&EmbeddingsCheck::Finish)](Outcome outcome) {
        if (all_at_zero && !outcome.unknown) {
          outcome.unknown = true;
          outcome.summary =
              "What was added at position 0 is right, but that does not test "
              "the frequencies; dump more positions.";
        }
        finish(std::move(outcome));
      });
}

// The slice in which the angles are simplest to explain.
RotarySlice EmbeddingsCheck::ChooseSlice(const v1::EncodingSpec& spec) {
  const auto cost_of = [&](const RotarySlice& slice) {
    const std::optional<Formula> formula = slice.Apply(spec);
    if (!formula) return kInfinity;
    const Sample sample = Sample::Spread(Rotation(slice));
    if (sample.Fits(PredictUntouched(formula->model.channels))) return 0.0;
    const std::optional<WaveFit> fit =
        SearchWaves(WaveProblemFor(*formula, context_), sample,
                    /*allow_low_precision=*/false);
    return fit ? fit->cost : kInfinity;
  };
  const RotarySlice own = RotarySlice::Of(spec.rotary());
  RotarySlice best = own;
  double least = cost_of(own);
  for (const RotarySlice& slice :
       RotarySlice::Usual(embeddings_.after.width, own)) {
    if (least <= 1) break;
    if (const double cost = 1 + cost_of(slice); cost < least) {
      least = cost;
      best = slice;
    }
  }
  return best;
}

void EmbeddingsCheck::CheckRotated(const Reference& reference) {
  context_.use = RowSource::kRotated;
  const auto compare = [self = shared_from_this(), spec = reference.spec()](
                           const RotarySlice& slice, bool explain,
                           Continuation then) {
    const Formula formula = *slice.Apply(spec);
    const auto exact = Reference::Open(self->session_, formula.spec);
    if (!exact.ok()) return self->session_.Check(exact.status());
    Expectation expectation =
        ExpectSpec(self->session_, *exact, formula, self->context_);
    if (!explain) expectation.explainers.clear();
    self->CompareApplied(self->Rotation(slice), std::move(expectation),
                         PredictUntouched(formula.model.channels),
                         std::move(then));
  };
  const Continuation finish = Next(&EmbeddingsCheck::Finish);
  const RotarySlice own = RotarySlice::Of(reference.spec().rotary());
  const RotarySlice found = ChooseSlice(reference.spec());
  if (found.gathered && !own.half) return compare(found, true, finish);
  if (found == own) {
    const Formula formula = *Formula::Of(reference.spec());
    const std::optional<Finding> broken = FindBrokenRotation(
        embeddings_, formula, formula.Coordinates(context_.positions));
    return compare(own, !broken, [=](Outcome outcome) {
      if (broken && !outcome.findings.empty()) {
        const BadValues evidence = outcome.findings[0].evidence;
        outcome.findings = {*broken};
        outcome.findings[0].evidence = evidence;
      }
      finish(std::move(outcome));
    });
  }
  // The errors are those against the spec, and the other faults those that are
  // left in the slice that was used.
  compare(own, false, [=](const Outcome& against_spec) {
    compare(found, true, [=](Outcome outcome) {
      Finding finding = SliceFinding(found, own);
      if (!against_spec.findings.empty()) {
        finding.evidence = against_spec.findings[0].evidence;
      }
      outcome.findings.insert(outcome.findings.begin(), std::move(finding));
      v1::Diagnosis details = against_spec.details;
      details.clear_fitted_spec();
      if (outcome.details.has_fitted_spec()) {
        *details.mutable_fitted_spec() = outcome.details.fitted_spec();
      }
      outcome.details = std::move(details);
      finish(std::move(outcome));
    });
  });
}

// For a layer that does not rotate.
void EmbeddingsCheck::CheckUnchanged() {
  context_.use = RowSource::kAdded;
  const auto& positions = context_.positions;
  const bool only_zero = embeddings_.shape[seq_axis_] == 1 &&
                         positions.count == 1 && positions.at(0)[0] == 0;
  CompareAndExplain(
      session_, Added(), {.predictor = PredictUntouched(), .use = context_.use},
      [only_zero, then = then_](Outcome outcome) {
        for (Finding& finding : outcome.findings) {
          if (finding.code != v1::FINDING_CODE_MISMATCH) continue;
          finding.fault = "these embeddings should not be rotated, but changed";
          finding.fix = "skip the rotation in this layer";
        }
        outcome.unknown = only_zero && outcome.findings.empty();
        outcome.summary =
            outcome.unknown
                ? "No rotation changes position 0; dump more positions."
                : "Nothing was rotated, which is right for this layer.";
        then(std::move(outcome));
      });
}

void EmbeddingsCheck::TakeIdentified(
    const std::optional<IdentifiedSpec>& identified, Outcome outcome) {
  const bool doubled = identified && identified->formula &&
                       (context_.use == RowSource::kAdded
                            ? identified->formula->model.amplitude == 2
                            : identified->formula->model.frequencies[0] == 2);
  if (doubled) {
    outcome.findings.insert(outcome.findings.begin(),
                            DoubledFinding(context_.use));
  }
  outcome.notes.insert(outcome.notes.begin(),
                       "The encoding: " + std::exchange(outcome.summary, ""));
  Finish(std::move(outcome));
}

bool EmbeddingsCheck::IdentifyRotation() {
  const int width = embeddings_.after.width;
  context_.use = RowSource::kRotated;
  const RotarySlice whole = {0, width};
  std::vector<RotarySlice> slices = RotarySlice::Usual(width, whole);
  slices.insert(slices.begin(), whole);
  std::optional<std::pair<RotarySlice, StartingPoint>> best;
  double least = kInfinity;
  bool keeps_lengths = false;
  for (const RotarySlice& slice : slices) {
    const auto formula = slice.Apply(PlainRotary(width, v1::PAIRING_HALF));
    if (!formula || least == 0) continue;
    const Sample sample = Sample::Spread(Rotation(slice));
    if (slice.dim == width) {
      Sample scratch = sample;
      keeps_lengths |= PairReader(formula->model).IgnoreOffCircle(scratch) == 0;
    }
    if (context_.positions.axes > 1) continue;
    const StartingPoint start = {*formula, context_, /*keeps_channels=*/true};
    const auto identified = FitStartingPoints({start}, sample);
    if (identified && identified->cost < least) {
      least = identified->cost;
      best = {slice, start};
    }
  }
  if (!best && keeps_lengths) {
    then_(
        Outcome::Unknown("The embeddings were rotated, but no formula fits the "
                         "angles; give the spec."));
  }
  if (!best) return keeps_lengths;
  Identify(
      session_, Rotation(best->first),
      [start = best->second](const Sample& sample) {
        return FitStartingPoints({start}, sample);
      },
      [self = shared_from_this()](
          const std::optional<IdentifiedSpec>& identified, Outcome outcome) {
        self->TakeIdentified(identified, std::move(outcome));
      });
  return true;
}

// Without a formula, all that can be checked is that the sequences got the same
// table, and that it changes along them.
void EmbeddingsCheck::CheckLearned(const Rows& rows) {
  const std::vector<int64_t>& shape = embeddings_.shape;
  const Sample sample = Sample::Spread(rows);
  for (const auto& [placement, finding] : context_.position_mistakes) {
    const int axis = finding.fitted.at("axis");
    if (sample.Fits(
            ExpectTable(RowsAlong(rows, shape, axis), {IndexAlong(shape, axis)})
                .predictor)) {
      return Finish(Outcome::Fault(finding));
    }
  }
  const Rows first = RowsAlong(rows, shape, seq_axis_);
  if (first.count == rows.count ||
      question_.positions.placement.count > first.count) {
    return Finish(
        Outcome::Unknown("The change to the embeddings is not a rotation and "
                         "follows no formula, so there is nothing to check it "
                         "against; give the spec or the stored table."));
  }
  CompareAndExplain(
      session_, rows,
      ExpectTable(first, {.positions = IndexAlong(shape, seq_axis_),
                          .use = RowSource::kAdded}),
      [self = shared_from_this()](Outcome outcome) {
        if (outcome.Has(v1::FINDING_CODE_MISMATCH)) {
          return self->then_(
              Outcome::Unknown("The change to the embeddings is neither a "
                               "rotation nor the same table added to every "
                               "sequence; give the spec or the stored table."));
        }
        outcome.summary =
            "Every sequence got the same table, which follows no formula; "
            "give the stored table to have its rows checked.";
        self->Finish(std::move(outcome));
      });
}

void EmbeddingsCheck::IdentifyAdded() {
  context_.use = RowSource::kAdded;
  const Rows rows = Added();
  const std::vector<StartingPoint> starts =
      StartingPointsFor(RowsAlong(rows, embeddings_.shape, seq_axis_), context_,
                        IndexAlong(embeddings_.shape, seq_axis_));
  Identify(
      session_, rows,
      [starts](const Sample& sample) {
        return FitStartingPoints(starts, sample);
      },
      [self = shared_from_this(), rows](
          const std::optional<IdentifiedSpec>& identified, Outcome outcome) {
        if (!identified) return self->CheckLearned(rows);
        self->TakeIdentified(identified, std::move(outcome));
      });
}

void EmbeddingsCheck::IdentifyEither() {
  if (embeddings_.shape[seq_axis_] < kFewestRowsToIdentify) {
    return then_(
        Outcome::Unknown("There are too few tokens to identify the encoding; "
                         "dump longer sequences, "
                         "or give the spec."));
  }
  const double fitted_scale = embeddings_.FitScale(scale_, nullptr, nullptr);
  if (Sample::Spread(embeddings_.Added(fitted_scale))
          .Fits(PredictUntouched())) {
    return then_(Outcome::Fault(
        NotAppliedFinding(RowSource::kAdded, embeddings_.shape)));
  }
  if (IdentifyRotation()) return;
  scale_ = fitted_scale;
  IdentifyAdded();
}

void EmbeddingsCheck::Finish(Outcome outcome) {
  const bool added = context_.use == RowSource::kAdded;
  if (outcome.summary.empty()) {
    outcome.summary =
        absl::StrCat(added ? "The encoding was added once, along axis "
                           : "The rotation was applied once, in the right "
                             "pairing, along axis ",
                     seq_axis_, " and at the right positions.");
    if (!question_.reference) {
      outcome.summary = absl::StrCat(
          added ? "One encoding was added" : "One rotation was applied",
          " along axis ", seq_axis_, ", with no fault.");
    }
  }
  if (added && !outcome.Has(v1::FINDING_CODE_MISMATCH)) {
    ReportSizes(embeddings_, scale_, question_.scale, outcome);
  }
  if (!added && !outcome.findings.empty() && outcome.findings[0].evidence) {
    outcome.notes.emplace_back(
        "Errors are measured in the cosines and sines recovered from each pair "
        "of channels, not in the embeddings.");
  }
  if (Epsilon(table_format_) > Epsilon(embeddings_.format)) {
    outcome.notes.push_back(absl::StrCat("The table was rounded to ",
                                         FormatName(table_format_), "."));
  }
  outcome.details.set_precision(DtypeOf(embeddings_.format));
  then_(std::move(outcome));
}

}  // namespace

void CheckEmbeddings(Session& session, const Question& question,
                     Continuation then) {
  const DumpView& after = question.subject.values;
  const TokenLayout layout =
      *TokenLayout::Create(after.dump.info(), question.seq_axis);
  std::optional<RowContext> context =
      PlaceTokens(after.shape(), layout, question.positions.placement);
  if (std::optional<Finding> fault = FindShapeFault(question, context)) {
    return then(Outcome::Fault(*std::move(fault)));
  }
  const auto check =
      std::make_shared<EmbeddingsCheck>(session, question, layout.seq_axis(),
                                        *std::move(context), std::move(then));
  if (!question.reference) {
    check->IdentifyEither();
  } else if (TurnsNothing(question.reference->spec().rotary())) {
    check->CheckUnchanged();
  } else if (question.reference->spec().has_rotary()) {
    check->CheckRotated(*question.reference);
  } else {
    check->CheckAdded(*question.reference);
  }
}

}  // namespace posenc::diagnose
