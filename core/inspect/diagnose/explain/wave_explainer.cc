#include "core/inspect/diagnose/explain/wave_explainer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/explain/position_decoder.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/inspect/diagnose/report/frequency_findings.h"
#include "core/inspect/diagnose/report/position_findings.h"
#include "core/inspect/diagnose/report/value_findings.h"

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

// Whether the amplitude is wrong only because the RoPE scaling is. Correcting
// both would then apply the attention factor twice.
bool FollowsFromScaling(const WaveFit& fit) {
  const auto is_about = [&](const Formula& formula) {
    return std::abs(fit.model.amplitude / formula.model.amplitude - 1) < 2e-3;
  };
  if (fit.candidate.kind != FrequencyCandidate::kNamed ||
      fit.model.amplitude == fit.variant.formula.model.amplitude) {
    return false;
  }
  const std::optional<Formula> scaled = Formula::Of(fit.candidate.spec);
  return scaled && is_about(*scaled);
}

// Most important first: faults in every row come before errors that grow with
// the position.
std::vector<Finding> FindingsOf(const WaveFit& fit, const Sample& sample,
                                RowSource use) {
  const Formula& formula = fit.variant.formula;
  std::vector<Finding> findings;
  if (fit.position_mistake) findings.push_back(*fit.position_mistake);
  if (fit.variant.finding) findings.push_back(*fit.variant.finding);
  const bool amplitude_follows = FollowsFromScaling(fit);
  if (fit.candidate.kind != FrequencyCandidate::kExpected) {
    findings.push_back(FrequencyFinding(formula, fit.candidate, use));
    if (amplitude_follows) {
      absl::StrAppend(&findings.back().fault,
                      ", which also makes the amplitude ",
                      Show(fit.model.amplitude, 4), ", not ",
                      Show(formula.model.amplitude, 4));
      findings.back().fitted["amplitude"] = fit.model.amplitude;
    }
  }
  const bool twice = !findings.empty() &&
                     findings.back().code == v1::FINDING_CODE_APPLIED_TWICE;
  if (fit.shift != Point{}) {
    findings.push_back(ShiftFinding(fit.shift, fit.placement));
    if (fit.model.linear) {
      findings.back().fix +=
          ", unless the biases only feed a softmax, which ignores a constant "
          "shift";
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
  if (fit.model.amplitude != own && !amplitude_follows &&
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

}  // namespace posenc::diagnose
