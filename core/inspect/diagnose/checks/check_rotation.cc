// The methods of EmbeddingsCheck for RoPE.

#include "core/inspect/diagnose/checks/embeddings_check.h"

#include <utility>

#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/explain/angles.h"
#include "core/inspect/diagnose/explain/wave_search.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/reference.h"

namespace posenc::diagnose {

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
    if (!fit) return kInfinity;
    // Pairs that stand still are likelier to lie outside a narrower slice.
    const bool stops_pairs = fit->candidate.spec.rotary().has_proportional() &&
                             !spec.rotary().has_proportional();
    return fit->cost + (stops_pairs ? 1.5 : 0);
  };
  const RotarySlice own = RotarySlice::Of(spec.rotary());
  RotarySlice best = own;
  double least = cost_of(own);
  for (const RotarySlice& slice : RotarySlice::Usual(spec.rotary())) {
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
        ExpectSpec(self->session_, *exact, formula, self->context_,
                   self->embeddings_.after);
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
          finding.code = v1::FINDING_CODE_UNEXPECTED_ROTATION;
          finding.equivalents = {v1::FINDING_CODE_MISMATCH};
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

bool EmbeddingsCheck::IdentifyRotation() {
  const int width = embeddings_.after.width;
  context_.use = RowSource::kRotated;
  const RotarySlice whole = {0, width};
  v1::EncodingSpec usual = PlainRotary(width, v1::PAIRING_HALF);
  usual.mutable_rotary()->set_rotary_dim(width - width % 2);
  std::vector<RotarySlice> slices = RotarySlice::Usual(usual.rotary());
  slices.insert(slices.begin(), whole);
  std::optional<std::pair<RotarySlice, StartingPoint>> best;
  double least = kInfinity;
  bool keeps_lengths = false;
  for (const RotarySlice& slice : slices) {
    // With no spec, there are no frequencies to keep.
    if (least == 0 || slice.keeps_frequencies) continue;
    const std::optional<Formula> formula = slice.Apply(usual);
    if (!formula) continue;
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

}  // namespace posenc::diagnose
