#include "core/inspect/diagnose/explain/wave_explainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/explain/angles.h"
#include "core/inspect/diagnose/report/frequency_findings.h"
#include "core/inspect/diagnose/report/position_findings.h"

namespace posenc::diagnose {
namespace {

std::vector<FoundId> LocateRows(const WaveFit& fit, const Sample& sample) {
  const PositionDecoder decoder(fit.model);
  WaveEvaluator evaluator(fit.model);
  Row expected = sample.rows[0];
  std::vector<FoundId> ids;
  for (int i = 0; i < sample.size(); ++i) {
    const Point given = fit.placement.at(sample.numbers[i]);
    if (std::isnan(given[0])) continue;
    const Row& row = sample.rows[i];
    const double noise = evaluator.Evaluate(given, expected);
    ids.push_back(
        {sample.numbers[i], given,
         Agree(row, expected, noise) ? given : decoder.Locate(row, given)});
  }
  return ids;
}

Finding AnglesFinding(const std::string& how, Format format) {
  return {v1::FINDING_CODE_ANGLE_DRIFT,
          absl::StrCat("the angles were ", how, FormatName(format),
                       ", so the error grows with the position"),
          "form them in float32 or wider, outside autocast, and round only the "
          "sines and cosines"};
}

Finding UnroundedFinding() {
  return {
      v1::FINDING_CODE_POSITION_COLLISION,
      "these biases are exact, but the reference rounds slopes and positions "
      "to bfloat16, as Falcon does, and so merges neighbours past 256",
      "to match it, round the slope, the position and their product alike",
      {v1::FINDING_CODE_ROUNDED_FREQUENCIES}};
}

void AddRoundingFindings(const WaveFit& fit, const Sample& sample,
                         std::vector<Finding>& findings) {
  const Formula& formula = fit.variant.formula;
  const Rounding& rounding = fit.model.rounding;
  if (const std::optional<Format> low_precision = fit.model.low_precision) {
    if (AnyNeighboursMerge(sample, fit.placement)) {
      findings.push_back(CollisionFinding(*low_precision, fit.placement));
    }
    findings.push_back(AnglesFinding("computed in ", *low_precision));
  }
  if (rounding == formula.model.rounding) return;
  if (rounding == Rounding()) findings.push_back(UnroundedFinding());
  if (rounding.positions != Format::kFloat64) {
    findings.push_back(CollisionFinding(rounding.positions, fit.placement));
  }
  if (rounding.frequencies != Format::kFloat64) {
    findings.push_back(
        RoundedFrequenciesFinding(formula, rounding.frequencies));
  }
  if (rounding.angles != Format::kFloat64) {
    findings.push_back(AnglesFinding("rounded to ", rounding.angles));
  }
}

// Most important first: what spoils every row comes before what creeps in.
std::vector<Finding> FindingsOf(const WaveFit& fit, const Sample& sample,
                                RowSource use) {
  const Formula& formula = fit.variant.formula;
  std::vector<Finding> findings;
  if (fit.position_mistake) findings.push_back(*fit.position_mistake);
  if (fit.variant.finding) findings.push_back(*fit.variant.finding);
  if (fit.candidate.kind != FrequencyCandidate::kExpected) {
    findings.push_back(FrequencyFinding(formula, fit.candidate, use));
  }
  const bool twice = !findings.empty() &&
                     findings.back().code == v1::FINDING_CODE_APPLIED_TWICE;
  if (fit.shift != Point{}) {
    findings.push_back(ShiftFinding(fit.shift, fit.placement));
    if (fit.model.linear) {
      findings.back().fix +=
          ", unless only the softmax sees them, which "
          "ignores a shift";
    }
  }
  if (fit.decoded_ids) {
    const std::vector<FoundId> ids = LocateRows(fit, sample);
    // A row of zero biases is that of position 0, but is likelier unfilled.
    if (ids.empty() ||
        (fit.model.linear &&
         std::all_of(ids.begin(), ids.end(), [](const FoundId& id) {
           return id.found == id.given || id.found[0] == 0;
         }))) {
      return {};
    }
    findings.push_back(IdsFinding(ids, fit.placement));
  }
  AddRoundingFindings(fit, sample, findings);

  const double own = formula.model.amplitude;
  const double factor = fit.model.amplitude / own;
  // Rotating twice applies the amplitude twice.
  if (fit.model.amplitude != own &&
      !(twice && std::abs(factor / own - 1) < 0.01)) {
    findings.push_back(AmplitudeFinding(factor, own, use));
    if (own == 0) findings.back().fault = "the amplitude is not 0";
  }
  return findings;
}

bool IsGivenBySpec(const WaveFit& fit) {
  const v1::EncodingSpec& spec = fit.variant.formula.spec;
  const bool has_offset = spec.has_sinusoidal() || spec.has_grid();
  return fit.variant.has_spec && !fit.position_mistake && !fit.decoded_ids &&
         !fit.model.low_precision &&
         fit.model.rounding == fit.variant.formula.model.rounding &&
         (has_offset || fit.shift == Point{});
}

}  // namespace

Explainer ExplainByWaves(WaveProblem question) {
  return
      [question = std::move(question)](
          const Sample& sample, bool widespread) -> std::optional<Explanation> {
        const std::optional<WaveFit> fit =
            SearchWaves(question, sample, widespread);
        if (!fit) return std::nullopt;
        return Explanation{FindingsOf(*fit, sample, question.use),
                           fit->MakePredictor(),
                           IsGivenBySpec(*fit) ? fit->ToSpec() : std::nullopt};
      };
}

Finding AmplitudeFinding(double factor, double amplitude, RowSource use) {
  const auto is = [&](double number) {
    return std::abs(factor / number - 1) < 4e-3;
  };
  Finding finding = {v1::FINDING_CODE_WRONG_AMPLITUDE,
                     absl::StrCat("the amplitude is ", Show(factor * amplitude),
                                  ", not ", Show(amplitude)),
                     absl::StrCat("take out the factor of ", Show(factor, 4)),
                     {},
                     {{"amplitude", factor * amplitude}}};
  if (use == RowSource::kAdded && is(2)) {
    finding.code = v1::FINDING_CODE_APPLIED_TWICE;
    finding.equivalents = {v1::FINDING_CODE_WRONG_AMPLITUDE};
    finding.fault = "the encoding was added twice, or its amplitude is doubled";
    finding.fix = "add it once, and see whether the model adds its own";
  } else if (amplitude != 1 && is(amplitude)) {
    finding.fix =
        "apply the attention factor once: it is the final amplitude, "
        "and not a multiplier of the one that the scaling gives";
  } else if (amplitude != 1 && is(1 / amplitude)) {
    finding.fix =
        absl::StrCat("multiply the cosines and sines by ", Show(amplitude));
  } else if (use == RowSource::kAdded && factor > 0) {
    finding.fix += ", and scale the embeddings before the sum, not after it";
  }
  return finding;
}

}  // namespace posenc::diagnose
