#include "core/inspect/diagnose/embeddings_check.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/embeddings.h"
#include "core/inspect/diagnose/embeddings_findings.h"
#include "core/inspect/diagnose/examination.h"
#include "core/inspect/diagnose/identify.h"
#include "core/inspect/diagnose/phases.h"
#include "core/inspect/diagnose/rotation.h"
#include "core/inspect/diagnose/row_explainer.h"
#include "core/inspect/diagnose/table_check.h"
#include "core/inspect/diagnose/token_setting.h"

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

class EmbeddingsCheck : public std::enable_shared_from_this<EmbeddingsCheck> {
 public:
  EmbeddingsCheck(Session& session, const Question& question, int seq_axis,
                  Setting setting, Continuation then)
      : session_(session),
        question_(question),
        embeddings_(
            Embeddings::Read(*question.before, question.subject.values)),
        seq_axis_(seq_axis),
        setting_(std::move(setting)),
        then_(std::move(then)),
        scale_(question.scale.value_or(1)) {}

  void CheckAdded(const Reference& reference);
  void CheckRotated(const Reference& reference);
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
    return Loosened(std::move(rows), Precision::Of(table_format_));
  }
  Rows Added() { return WithTablePrecision(embeddings_.Added(scale_)); }
  Rows Turned(const Slice& slice) {
    return WithTablePrecision(Turns(embeddings_, slice, scale_));
  }

  void ExamineApplied(const Rows& rows, Expectation expectation,
                      const Predictor& untouched, Continuation then);
  Slice ChooseSlice(const v1::EncodingSpec& spec);
  bool IdentifyRotation();  // False if they were not rotated.
  void IdentifyAdded();
  void CheckLearned(const Rows& rows);
  void TakeIdentified(const std::optional<Identity>& identity, Outcome outcome);

  void Finish(Outcome outcome);

  Session& session_;
  const Question& question_;
  const Embeddings embeddings_;
  const int seq_axis_;
  Setting setting_;
  const Continuation then_;
  double scale_;
  Format table_format_ = Format::kFloat64;
};

void EmbeddingsCheck::ExamineApplied(const Rows& rows, Expectation expectation,
                                     const Predictor& untouched,
                                     Continuation then) {
  const Explanation not_applied = {
      {NotAppliedFinding(setting_.use, embeddings_.shape)}, untouched};
  expectation.explainers.insert(
      expectation.explainers.begin(),
      ExplainByTrying([not_applied] { return std::vector{not_applied}; }));
  const bool shows_nothing = Sample::Spread(rows).Fits(untouched);
  Examine(session_, rows, std::move(expectation),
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
  setting_.use = Use::kAdded;
  Expectation expectation =
      ExpectSpec(session_, reference, Formula::Of(reference.spec()), setting_);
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
  const bool all_at_zero = formula && AreAllAtZero(*formula, setting_.positions,
                                                   Sample::Spread(added));
  ExamineApplied(
      added, std::move(expectation), PredictUntouched(),
      [all_at_zero, finish = Next(&EmbeddingsCheck::Finish)](Outcome outcome) {
        if (all_at_zero && !outcome.unknown) {
          outcome.unknown = true;
          outcome.summary =
              "What was added at position 0 is right, but it would be with any "
              "frequencies; dump more positions.";
        }
        finish(std::move(outcome));
      });
}

// The slice in which the angles are simplest to explain.
Slice EmbeddingsCheck::ChooseSlice(const v1::EncodingSpec& spec) {
  const auto cost_of = [&](const Slice& slice) {
    const std::optional<Formula> formula = slice.Apply(spec);
    if (!formula) return kInfinity;
    const Sample sample = Sample::Spread(Turned(slice));
    if (sample.Fits(PredictUntouched(formula->model.channels))) return 0.0;
    const std::optional<WaveFit> fit = SearchWaves(
        QuestionFor(*formula, setting_), sample, /*may_blur=*/false);
    return fit ? fit->cost : kInfinity;
  };
  const Slice own = Slice::Of(spec.rotary());
  Slice best = own;
  double least = cost_of(own);
  for (const Slice& slice : Slice::Usual(embeddings_.after.width, own)) {
    if (least <= 1) break;
    if (const double cost = 1 + cost_of(slice); cost < least) {
      least = cost;
      best = slice;
    }
  }
  return best;
}

void EmbeddingsCheck::CheckRotated(const Reference& reference) {
  setting_.use = Use::kRotated;
  const auto examine = [self = shared_from_this(), spec = reference.spec()](
                           const Slice& slice, bool explain,
                           Continuation then) {
    const Formula formula = *slice.Apply(spec);
    const auto exact = Reference::Open(self->session_, formula.spec);
    if (!exact.ok()) return self->session_.Check(exact.status());
    Expectation expectation =
        ExpectSpec(self->session_, *exact, formula, self->setting_);
    if (!explain) expectation.explainers.clear();
    self->ExamineApplied(self->Turned(slice), std::move(expectation),
                         PredictUntouched(formula.model.channels),
                         std::move(then));
  };
  const Continuation finish = Next(&EmbeddingsCheck::Finish);
  const Slice own = Slice::Of(reference.spec().rotary());
  const Slice found = ChooseSlice(reference.spec());
  if (found.gathered && !own.half) return examine(found, true, finish);
  if (found == own) {
    const Formula formula = *Formula::Of(reference.spec());
    const std::optional<Finding> broken = FindBrokenRotation(
        embeddings_, formula, formula.Coordinates(setting_.positions));
    return examine(own, !broken, [=](Outcome outcome) {
      if (broken && !outcome.findings.empty()) {
        const Damage evidence = outcome.findings[0].evidence;
        outcome.findings = {*broken};
        outcome.findings[0].evidence = evidence;
      }
      finish(std::move(outcome));
    });
  }
  // The errors are those against the spec, and the other faults those that are
  // left in the slice that was used.
  examine(own, false, [=](const Outcome& against_spec) {
    examine(found, true, [=](Outcome outcome) {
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

void EmbeddingsCheck::TakeIdentified(const std::optional<Identity>& identity,
                                     Outcome outcome) {
  const bool doubled = identity && identity->formula &&
                       (setting_.use == Use::kAdded
                            ? identity->formula->model.amplitude == 2
                            : identity->formula->model.frequencies[0] == 2);
  if (doubled) {
    outcome.findings.insert(outcome.findings.begin(),
                            DoubledFinding(setting_.use));
  }
  outcome.notes.insert(outcome.notes.begin(),
                       "The encoding: " + std::exchange(outcome.summary, ""));
  Finish(std::move(outcome));
}

bool EmbeddingsCheck::IdentifyRotation() {
  const int width = embeddings_.after.width;
  setting_.use = Use::kRotated;
  const Slice whole = {0, width};
  std::vector<Slice> slices = Slice::Usual(width, whole);
  slices.insert(slices.begin(), whole);
  std::optional<std::pair<Slice, Template>> best;
  double least = kInfinity;
  bool keeps_lengths = false;
  for (const Slice& slice : slices) {
    const auto formula = slice.Apply(PlainRotary(width, v1::PAIRING_HALF));
    if (!formula || least == 0) continue;
    const Sample sample = Sample::Spread(Turned(slice));
    if (slice.dim == width) {
      Sample scratch = sample;
      keeps_lengths |= PairReader(formula->model).IgnoreOffCircle(scratch) == 0;
    }
    if (setting_.positions.axes > 1) continue;
    const Template start = {*formula, setting_, /*keeps_channels=*/true};
    const auto identity = FitTemplates({start}, sample);
    if (identity && identity->cost < least) {
      least = identity->cost;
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
      session_, Turned(best->first),
      [start = best->second](const Sample& sample) {
        return FitTemplates({start}, sample);
      },
      [self = shared_from_this()](const std::optional<Identity>& identity,
                                  Outcome outcome) {
        self->TakeIdentified(identity, std::move(outcome));
      });
  return true;
}

// Without a formula, all that can be checked is that the sequences got the same
// table, and that it changes along them.
void EmbeddingsCheck::CheckLearned(const Rows& rows) {
  const std::vector<int64_t>& shape = embeddings_.shape;
  const Sample sample = Sample::Spread(rows);
  for (const auto& [placement, finding] : setting_.misplacements) {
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
    return Finish(Outcome::Unknown(
        "The change is no rotation and follows no formula, and nothing here "
        "shows what it should be; give the spec or the stored table."));
  }
  Examine(session_, rows,
          ExpectTable(first, {.positions = IndexAlong(shape, seq_axis_),
                              .use = Use::kAdded}),
          [self = shared_from_this()](Outcome outcome) {
            if (outcome.Has(v1::FINDING_CODE_MISMATCH)) {
              return self->then_(Outcome::Unknown(
                  "The change is no rotation, nor one table added to every "
                  "sequence; give the spec or the stored table."));
            }
            outcome.summary =
                "Every sequence got the same table, which follows no formula; "
                "give the stored table to have its rows checked.";
            self->Finish(std::move(outcome));
          });
}

void EmbeddingsCheck::IdentifyAdded() {
  setting_.use = Use::kAdded;
  const Rows rows = Added();
  const std::vector<Template> templates =
      TemplatesFor(RowsAlong(rows, embeddings_.shape, seq_axis_), setting_,
                   IndexAlong(embeddings_.shape, seq_axis_));
  Identify(
      session_, rows,
      [templates](const Sample& sample) {
        return FitTemplates(templates, sample);
      },
      [self = shared_from_this(), rows](const std::optional<Identity>& identity,
                                        Outcome outcome) {
        if (!identity) return self->CheckLearned(rows);
        self->TakeIdentified(identity, std::move(outcome));
      });
}

void EmbeddingsCheck::IdentifyEither() {
  if (embeddings_.shape[seq_axis_] < kFewestRowsToIdentify) {
    return then_(Outcome::Unknown(
        "Many encodings would do this to so few tokens; dump longer sequences, "
        "or give the spec."));
  }
  const double fitted_scale = embeddings_.FitScale(scale_, nullptr, nullptr);
  if (Sample::Spread(embeddings_.Added(fitted_scale))
          .Fits(PredictUntouched())) {
    return then_(
        Outcome::Fault(NotAppliedFinding(Use::kAdded, embeddings_.shape)));
  }
  if (IdentifyRotation()) return;
  scale_ = fitted_scale;
  IdentifyAdded();
}

void EmbeddingsCheck::Finish(Outcome outcome) {
  const bool added = setting_.use == Use::kAdded;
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
        "Errors are measured in the cosines and sines that would turn each "
        "pair of channels from before to after, not in the embeddings.");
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
  std::optional<Setting> setting =
      PlaceTokens(after.shape(), layout, question.positions.placement);
  if (std::optional<Finding> fault = FindShapeFault(question, setting)) {
    return then(Outcome::Fault(*std::move(fault)));
  }
  const auto check =
      std::make_shared<EmbeddingsCheck>(session, question, layout.seq_axis(),
                                        *std::move(setting), std::move(then));
  if (!question.reference) {
    check->IdentifyEither();
  } else if (question.reference->spec().has_rotary()) {
    check->CheckRotated(*question.reference);
  } else {
    check->CheckAdded(*question.reference);
  }
}

}  // namespace posenc::diagnose
