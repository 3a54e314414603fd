#include "core/inspect/diagnose/checks/embeddings_check.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/token_positions.h"
#include "core/inspect/diagnose/report/embeddings_findings.h"
#include "core/inspect/diagnose/report/table_findings.h"

namespace posenc::diagnose {

Predictor PredictUntouched(std::vector<Channel> turning) {
  return [turning = std::move(turning)](int64_t, const Row&, Row& expected) {
    for (int c = 0; c < expected.width(); ++c) {
      expected.values[c] = !turning.empty() && turning[c].cosine;
      expected.slack[c] = 0;
    }
    return 0.0;
  };
}

Finding EmbeddingsCheck::UntouchedFinding(bool everywhere) const {
  if (question_.from_positions) {
    return {v1::FINDING_CODE_NOT_APPLIED, "the keys were not moved",
            "rotate each key by its new position minus its old one"};
  }
  if (!everywhere && context_.use == RowSource::kRotated) {
    return {
        v1::FINDING_CODE_NOT_APPLIED,
        "nothing was rotated",
        "look for a slice, a reshape or position ids of 0 that leave those out",
        {v1::FINDING_CODE_WRONG_POSITION_IDS}};
  }
  if (context_.use == RowSource::kRotated &&
      embeddings_.shape[seq_axis_] == 1 && context_.positions.axes == 1) {
    return ForgottenOffsetFinding(context_.positions.at(0)[0]);
  }
  return NotAppliedFinding(context_.use, embeddings_.shape);
}

void EmbeddingsCheck::CompareApplied(const Rows& rows, Expectation expectation,
                                     const Predictor& untouched,
                                     Continuation then) {
  expectation.untouched = [self = shared_from_this(), untouched](
                              const Sample& sample,
                              bool everywhere) -> std::optional<Explanation> {
    if (!sample.Fits(untouched)) return std::nullopt;
    return Explanation{{self->UntouchedFinding(everywhere)}, untouched};
  };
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

void EmbeddingsCheck::FitScale(const Expectation& expectation) {
  scale_ = embeddings_.FitScale(
      scale_, expectation.predictor, [&](const Sample& sample) {
        return std::any_of(expectation.explainers.begin(),
                           expectation.explainers.end(),
                           [&](const Explainer& explain) {
                             return explain(sample, false).has_value();
                           });
      });
}

void EmbeddingsCheck::CheckAddedTable(const Rows& table) {
  context_.use = RowSource::kAdded;
  Expectation expectation = ExpectTable(table, context_);
  FitScale(expectation);
  CompareApplied(Added(), std::move(expectation), PredictUntouched(),
                 Next(&EmbeddingsCheck::Finish));
}

void EmbeddingsCheck::CheckAdded(const Reference& reference) {
  context_.use = RowSource::kAdded;
  const std::optional<Formula> formula = Formula::Of(reference.spec());
  Expectation expectation =
      ExpectSpec(session_, reference, formula, context_, embeddings_.after);
  FitScale(expectation);
  const Rows added = Added();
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
  if (identified && identified->spec.rotary().reversed()) {
    outcome.findings.push_back(BackwardsFinding());
  }
  outcome.notes.insert(outcome.notes.begin(),
                       "The encoding: " + std::exchange(outcome.summary, ""));
  Finish(std::move(outcome));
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
  // No rotation changes zeros, which is also all that a concatenated table had.
  const bool were_zeros = TypicalSize(Sample::Spread(embeddings_.before)) == 0;
  if (!were_zeros && IdentifyRotation()) return;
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
    if (!question_.reference && !question_.learned_table) {
      outcome.summary = absl::StrCat(
          added ? "One encoding was added" : "One rotation was applied",
          " along axis ", seq_axis_, ", with no fault.");
    }
  }
  if (added && !is_concatenated() && !outcome.Has(v1::FINDING_CODE_MISMATCH)) {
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

}  // namespace posenc::diagnose
