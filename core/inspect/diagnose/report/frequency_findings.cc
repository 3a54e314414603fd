#include "core/inspect/diagnose/report/frequency_findings.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/encodings/rope_scalings/rope_scaling.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/inspect/diagnose/report/position_findings.h"

namespace posenc::diagnose {
namespace {

// Collects a fault and a fix for each parameter that differs.
class Differences {
 public:
  void Add(std::string fault, std::string fix) {
    faults_.push_back(std::move(fault));
    fixes_.push_back(std::move(fix));
  }

  bool empty() const { return faults_.empty(); }

  Finding Finish() {
    finding.fault = absl::StrJoin(faults_, ", and ");
    finding.fix = absl::StrJoin(fixes_, ", and ");
    return finding;
  }

  Finding finding = {v1::FINDING_CODE_WRONG_FREQUENCIES};

 private:
  std::vector<std::string> faults_;
  std::vector<std::string> fixes_;
};

bool IsAbout(double a, double b) { return std::abs(a / b - 1) < 2e-3; }

std::string BaseFix(const v1::EncodingSpec& own, double base) {
  const double wanted = BaseOf(own);
  const v1::RotarySpec& rotary = own.rotary();
  if (own.has_rotary() && rotary.rotary_dim() != rotary.head_dim() &&
      IsAbout(base, std::pow(wanted,
                             1.0 * rotary.rotary_dim() / rotary.head_dim()))) {
    return absl::StrCat("divide the exponent by the rotary width, ",
                        rotary.rotary_dim(), ", and not by the head's, ",
                        rotary.head_dim());
  }
  std::string set = absl::StrCat("set it to ", Show(wanted));
  if (IsAbout(base, wanted * wanted)) {
    return set +
           "; if it is already that, halve the exponent, which should be 2i / "
           "dim "
           "for pair i";
  }
  if (IsAbout(base * base, wanted)) {
    return set +
           "; if it is already that, double the exponent, which should be 2i / "
           "dim "
           "for pair i";
  }
  if (IsAbout(base * wanted, 1)) {
    return "divide the position by the power of the base instead of "
           "multiplying";
  }
  if (base == 1) return "look for an integer division in the exponent";
  if (rotary.has_dynamic()) {
    return absl::StrCat(set, ", and scale it for a sequence of ",
                        rotary.dynamic().seq_len());
  }
  if (own.has_rotary() && base == 10000) {
    return "read rope_theta from the config, where it may be nested in "
           "rope_parameters, instead of taking the default";
  }
  return set;
}

std::string ScalingName(const v1::RotarySpec& spec) {
  return ScalingOf(spec).Label(spec);
}

void CompareScalings(const v1::RotarySpec& own, const v1::RotarySpec& found,
                     Differences& differences) {
  const std::string wanted = ScalingName(own);
  if (ScalingName(found) == wanted) return;
  std::string fix = "apply the config's rope_scaling as it is written";
  if (own.has_longrope() && found.has_longrope()) {
    fix = absl::StrCat(
        "use one list of factors for the whole sequence, the long list if it "
        "grows past ",
        own.longrope().original_length(),
        ", and recompute cached keys when the list changes");
  } else if (own.scaling_case() == v1::RotarySpec::SCALING_NOT_SET) {
    fix = "leave the scaling out";
  }
  differences.Add(absl::StrCat("the frequencies have ", ScalingName(found),
                               " and should have ", wanted),
                  fix);
  if (const auto extension = ScalingOf(found).Extension(found)) {
    differences.finding.fitted["factor"] = extension->factor;
  }
}

void CompareSlopes(const v1::AlibiSpec& own, const v1::AlibiSpec& found,
                   Differences& differences) {
  const auto heads = [](const v1::AlibiSpec& spec) {
    return absl::StrCat("heads ", spec.first_head(), " to ",
                        spec.first_head() + spec.head_count() - 1, " of ",
                        spec.heads());
  };
  if (heads(found) != heads(own)) {
    differences.Add(
        absl::StrCat("the slopes are those of ", heads(found), ", not of ",
                     heads(own)),
        "compute the slopes for all the model's heads, and then take this "
        "rank's slice");
    differences.finding.fitted = {{"heads", found.heads()},
                                  {"first_head", found.first_head()}};
  }
  if (found.max_bias() != own.max_bias()) {
    differences.Add(
        absl::StrCat("the slopes run down to 2^-", Show(found.max_bias()),
                     ", not 2^-", Show(own.max_bias())),
        absl::StrCat("set the largest bias to ", Show(own.max_bias())));
    differences.finding.fitted["max_bias"] = found.max_bias();
  }
}

// Scaled frequencies and scaled positions give the same angles.
void AddFactor(const WaveModel& model, const Point& factors, RowSource use,
               Differences& differences) {
  const bool reversed = model.frequencies[0] < 0;
  const auto end = factors.begin() + model.axes;
  const bool uniform =
      std::count(factors.begin(), end, factors[0]) == model.axes;
  const double factor = factors[0];
  if (uniform && factor == 1) return;
  Finding& finding = differences.finding;
  const bool alone = differences.empty();
  if (uniform) finding.fitted["factor"] = factor;
  if (alone) finding.equivalents = {v1::FINDING_CODE_WRONG_POSITION_IDS};
  const std::string times = ShowPosition(factors, uniform ? 1 : model.axes);

  if (model.linear) {
    finding.code = v1::FINDING_CODE_WRONG_AMPLITUDE;
    finding.equivalents.push_back(v1::FINDING_CODE_WRONG_FREQUENCIES);
    differences.Add(factor == -1
                        ? "every bias has the wrong sign"
                        : absl::StrCat("every bias, and so every slope or "
                                       "distance, is multiplied by ",
                                       times),
                    factor == -1 ? "take the key's index minus the query's"
                                 : "take that factor out");
  } else if (uniform && factor == -1) {
    finding.equivalents.push_back(v1::FINDING_CODE_WRONG_LAYOUT);
    differences.Add(
        "every angle has the wrong sign, as when the sines or the positions "
        "are negated",
        use == RowSource::kRotated ? RotationFix(reversed)
                                   : "negate the sines");
  } else if (uniform && factor == 2 && use == RowSource::kRotated && alone) {
    finding.code = v1::FINDING_CODE_APPLIED_TWICE;
    finding.equivalents.push_back(v1::FINDING_CODE_WRONG_FREQUENCIES);
    differences.Add(
        "every angle is doubled: the rotation was applied twice, or the "
        "position "
        "ids or the frequencies are doubled",
        "look first for cached keys that are rotated again");
  } else {
    differences.Add(
        absl::StrCat("every angle is multiplied by ", times,
                     ", through the frequencies or the position ids"),
        "look for a scaling factor that is missing, inverted or applied twice");
  }
}

Finding NamedFinding(const Formula& formula,
                     const FrequencyCandidate& candidate, RowSource use) {
  const v1::EncodingSpec& own = formula.spec;
  const v1::EncodingSpec& found = candidate.spec;
  Differences differences;
  // Linear scaling that is missing or wrong multiplies every angle alike.
  if (own.rotary().has_linear() && BaseOf(found) == BaseOf(own) &&
      (found.rotary().has_linear() ||
       found.rotary().scaling_case() == v1::RotarySpec::SCALING_NOT_SET)) {
    Point factors;
    factors.fill(candidate.frequencies[0] / formula.model.frequencies[0]);
    AddFactor(formula.model, factors, use, differences);
    if (factors[0] == own.rotary().linear().factor()) {
      differences.Add(absl::StrCat("that is the effect of leaving out the ",
                                   ScalingName(own.rotary())),
                      "check that the scaling is applied");
    }
    return differences.Finish();
  }
  if (BaseOf(found) != BaseOf(own)) {
    differences.Add(absl::StrCat("the base is ", Show(BaseOf(found)), ", not ",
                                 Show(BaseOf(own))),
                    BaseFix(own, BaseOf(found)));
    differences.finding.fitted["base"] = BaseOf(found);
  }
  const double shift = found.sinusoidal().frequency_shift();
  if (const double own_shift = own.sinusoidal().frequency_shift();
      shift != own_shift) {
    const auto steps = [](double less) {
      return less == 0 ? "dim/2" : absl::StrCat("dim/2 - ", Show(less));
    };
    differences.Add(
        absl::StrCat("the frequencies are spaced over ", steps(shift),
                     " steps, not ", steps(own_shift)),
        absl::StrCat("divide the pair's index by ", steps(own_shift)));
    differences.finding.fitted["frequency_shift"] = shift;
  }
  CompareScalings(own.rotary(), found.rotary(), differences);
  CompareSlopes(own.alibi(), found.alibi(), differences);
  AddFactor(formula.model, candidate.factors, use, differences);
  return differences.Finish();
}

Finding FreeFinding(const WaveModel& model, const std::vector<double>& found) {
  // The pair that is furthest off, as a share of its frequency.
  const auto distance = [&](int i) {
    return std::abs(found[i] - model.frequencies[i]) /
           (std::abs(found[i]) + std::abs(model.frequencies[i]) + 1e-9);
  };
  int worst = 0;
  for (int i = 0; i < model.pairs(); ++i) {
    if (distance(i) > distance(worst)) worst = i;
  }
  return {v1::FINDING_CODE_WRONG_FREQUENCIES,
          absl::StrCat(model.linear ? "the slopes are not ALiBi's: head "
                                    : "the frequencies follow no known base or "
                                      "scaling: pair ",
                       worst, " has ", Show(found[worst], 5),
                       " and should have ", Show(model.frequencies[worst], 5)),
          "compare yours with those that `posenc describe --json` lists",
          {},
          {{"pair", worst}, {"frequency", found[worst]}}};
}

}  // namespace

Finding FrequencyFinding(const Formula& formula,
                         const FrequencyCandidate& candidate, RowSource use) {
  if (candidate.kind == FrequencyCandidate::kNamed) {
    return NamedFinding(formula, candidate, use);
  }
  if (candidate.kind == FrequencyCandidate::kRounded) {
    return RoundedFrequenciesFinding(formula, candidate.format);
  }
  if (candidate.kind == FrequencyCandidate::kFree) {
    return FreeFinding(formula.model, candidate.frequencies);
  }
  return {v1::FINDING_CODE_WRONG_FREQUENCIES,
          absl::StrCat("the slopes are one geometric series, from ",
                       Show(candidate.frequencies[0], 6), ", although ",
                       formula.spec.alibi().heads(),
                       " heads are not a power of two"),
          "use the slopes for the next lower power of two, followed by every "
          "other slope for the next higher one"};
}

Finding RoundedFrequenciesFinding(const Formula& formula, Format format) {
  return {v1::FINDING_CODE_ROUNDED_FREQUENCIES,
          absl::StrCat(formula.model.linear ? "the slopes" : "the frequencies",
                       " were rounded to ", FormatName(format),
                       ", so the error grows with the position"),
          "keep them in float32, and not in a buffer that is converted when "
          "the model is cast"};
}

std::string RotationFix(bool reversed) {
  return reversed ? "rotate (u, v) to (u cos + v sin, v cos - u sin), since "
                    "this encoding turns backwards"
                  : "rotate (u, v) to (u cos - v sin, u sin + v cos)";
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

}  // namespace posenc::diagnose
