#include "core/inspect/diagnose/explain/frequency_candidates.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

#include "core/encodings/families/alibi.h"
#include "core/encodings/rope_scalings/rope_scaling.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {
namespace {

constexpr double kParameterCost = 0.1;
constexpr double kDigitCost = 0.02;
constexpr double kRoundedCost = 1.3;
constexpr double kFreeCost = 2.4;

// A proposal may be this far from the fit, because the frequencies may have
// been rounded to 16 bits.
constexpr double kLeeway = 0.02;

Point Ones() {
  Point ones;
  ones.fill(1);
  return ones;
}

double CostOf(double number) {
  return kParameterCost +
         kDigitCost * std::min(DigitsOf(number), DigitsOf(1 / number));
}

// Like RoundNumbers(), but 1/3 counts as round.
std::vector<double> RoundFactors(Estimate factor) {
  std::vector<double> factors = RoundNumbers(factor);
  const double inverse = 1 / factor.value;
  for (const double divisor :
       RoundNumbers({inverse, factor.error * inverse * inverse})) {
    factors.push_back(1 / divisor);
  }
  std::stable_sort(factors.begin(), factors.end(),
                   [](double a, double b) { return CostOf(a) < CostOf(b); });
  factors.erase(std::unique(factors.begin(), factors.end()), factors.end());
  return factors;
}

// Scalings have several parameters, so each gets only a few tries.
std::vector<double> Roundest(std::vector<double> numbers) {
  numbers.resize(std::min<size_t>(numbers.size(), 3));
  return numbers;
}

v1::EncodingSpec SpecOf(const v1::RotarySpec& rotary) {
  v1::EncodingSpec spec;
  *spec.mutable_rotary() = rotary;
  return spec;
}

v1::EncodingSpec Unscaled(v1::EncodingSpec spec) {
  if (spec.has_rotary()) spec.mutable_rotary()->clear_scaling();
  return spec;
}

class CandidateFinder {
 public:
  CandidateFinder(const Formula& formula, const std::vector<Estimate>& fitted)
      : own_(formula.spec), model_(formula.model), fitted_(fitted) {}

  std::vector<FrequencyCandidate> Take() { return std::move(candidates_); }

  void ProposeBases();
  void ProposeScalings();
  void ProposeSlopes();
  void ProposeUnnamed();

 private:
  bool IsNear(const std::vector<double>& frequencies, double leeway) const;
  void Offer(const v1::EncodingSpec& spec, const Point& factors, double cost,
             bool only_if_near = true);
  void Vary(const v1::EncodingSpec& start, double cost);
  std::vector<Point> FitFactors(const std::vector<double>& frequencies) const;
  std::vector<double> FitBases(const v1::EncodingSpec& start,
                               const Point& factors, int pairs) const;
  std::vector<double> FitBasesOfFastest(const v1::EncodingSpec& start,
                                        const Point& factors) const;
  void OfferScalings(const v1::EncodingSpec& unscaled,
                     const ScalingEstimate& estimate, double cost);
  void OfferExtensions(const v1::EncodingSpec& unscaled, double factor,
                       double cost);

  const v1::EncodingSpec& own_;
  const WaveModel& model_;
  const std::vector<Estimate>& fitted_;
  std::vector<FrequencyCandidate> candidates_;
};

bool CandidateFinder::IsNear(const std::vector<double>& frequencies,
                             double leeway) const {
  for (int i = 0; i < model_.pairs(); ++i) {
    if (!(std::abs(frequencies[i] - fitted_[i].value) <=
          4 * fitted_[i].error + leeway * std::abs(frequencies[i]))) {
      return false;
    }
  }
  return true;
}

void CandidateFinder::Offer(const v1::EncodingSpec& spec, const Point& factors,
                            double cost, bool only_if_near) {
  std::vector<double> frequencies = FrequenciesOf(spec);
  if (frequencies.size() != fitted_.size()) return;
  for (int i = 0; i < model_.pairs(); ++i) {
    frequencies[i] *= factors[model_.AxisOf(i)];
  }
  if (frequencies == model_.frequencies) return;
  if (only_if_near && !IsNear(frequencies, kLeeway)) return;
  candidates_.push_back({.kind = FrequencyCandidate::kNamed,
                         .frequencies = std::move(frequencies),
                         .spec = spec,
                         .factors = factors,
                         .cost = 1 + std::max(0.0, cost - kParameterCost)});
}

// The fastest pair of an axis depends least on the base, so it gives the
// factor.
std::vector<Point> CandidateFinder::FitFactors(
    const std::vector<double>& frequencies) const {
  constexpr size_t kMostChoices = 8;
  std::vector<Point> choices = {Ones()};
  for (int axis = 0; axis < model_.axes; ++axis) {
    int top = -1;
    for (int i = 0; i < model_.pairs(); ++i) {
      if (model_.AxisOf(i) == axis && fitted_[i].error < kInfinity &&
          (top < 0 || std::abs(frequencies[i]) > std::abs(frequencies[top]))) {
        top = i;
      }
    }
    if (top < 0 || std::abs(fitted_[top].value) <= fitted_[top].error) continue;
    const std::vector<double> factors =
        RoundFactors({fitted_[top].value / frequencies[top],
                      fitted_[top].error / std::abs(frequencies[top])});
    if (factors.empty()) continue;
    choices.resize(
        std::max(choices.size(), std::min(factors.size(), kMostChoices) + 1),
        Point(choices.back()));
    for (size_t i = 1; i < choices.size(); ++i) {
      choices[i][axis] = factors[std::min(i, factors.size()) - 1];
    }
  }
  choices.erase(std::unique(choices.begin(), choices.end()), choices.end());
  return choices;
}

// Each frequency is a power of the base, so their logarithms lie on a line.
std::vector<double> CandidateFinder::FitBases(const v1::EncodingSpec& start,
                                              const Point& factors,
                                              int pairs) const {
  const double base = BaseOf(start);
  const std::vector<double> now = FrequenciesOf(start);
  const std::vector<double> raised =
      FrequenciesOf(WithChanges(start, {.base = 2 * base}));
  if (now.size() != fitted_.size() || raised.size() != now.size()) return {};
  struct LogFrequency {
    double exponent;
    double drop;  // The logarithm of expected / fitted.
    double error;
  };
  std::vector<LogFrequency> terms;
  double xx = 0;
  double xy = 0;
  for (int i = 0; i < pairs; ++i) {
    const auto [value, error] = fitted_[i];
    const LogFrequency term = {
        std::log2(now[i] / raised[i]),
        std::log(factors[model_.AxisOf(i)] * now[i] / value),
        error / std::abs(value) + 0x1p-24};
    if (!(term.exponent > 0 && term.error < 0.3 && std::isfinite(term.drop))) {
      continue;
    }
    terms.push_back(term);
    xx += term.exponent * term.exponent / (term.error * term.error);
    xy += term.exponent * term.drop / (term.error * term.error);
  }
  if (terms.empty()) return {};
  double error = kInfinity;
  double misfit = 1;
  for (const LogFrequency& term : terms) {
    error = std::min(error, term.error / term.exponent);
    misfit = std::max(
        misfit, std::abs(term.drop - xy / xx * term.exponent) / term.error);
  }
  const double fitted = base * std::exp(xy / xx);
  return RoundNumbers({fitted, 2 * fitted * error * misfit}, 5 * kLeeway);
}

// YaRN and Llama 3 leave only the fastest pairs as they are, and maybe very
// few.
std::vector<double> CandidateFinder::FitBasesOfFastest(
    const v1::EncodingSpec& start, const Point& factors) const {
  std::vector<double> bases;
  for (const int pairs :
       {model_.pairs() / 4 + 1, std::min(model_.pairs(), 2)}) {
    for (const double base : Roundest(FitBases(start, factors, pairs))) {
      if (std::count(bases.begin(), bases.end(), base) == 0) {
        bases.push_back(base);
      }
    }
  }
  return bases;
}

// Offers `start`, and what another factor or base would make of it.
void CandidateFinder::Vary(const v1::EncodingSpec& start, double cost) {
  const std::vector<double> frequencies = FrequenciesOf(start);
  if (frequencies.size() != fitted_.size()) return;
  Offer(start, Ones(), cost, /*only_if_near=*/false);

  const bool scales_slow_pairs =
      ScalingOf(start.rotary()).Extension(start.rotary()).has_value();

  for (const Point& factors : FitFactors(frequencies)) {
    double scaled_cost = cost;
    if (factors != Ones()) {
      scaled_cost += CostOf(factors[model_.axes - 1]);
      Offer(start, factors, scaled_cost);
    }
    if (model_.linear) continue;
    for (const double base : scales_slow_pairs
                                 ? FitBasesOfFastest(start, factors)
                                 : FitBases(start, factors, model_.pairs())) {
      if (base == BaseOf(start)) continue;
      Offer(WithChanges(start, {.base = base}), factors,
            scaled_cost + CostOf(base));
    }
  }
}

void CandidateFinder::ProposeBases() {
  Vary(own_, 0);
  // Such frequencies are too fast to be fitted from integer positions.
  Offer(WithChanges(own_, {.base = 1 / BaseOf(own_)}), Ones(),
        kParameterCost + kDigitCost,
        /*only_if_near=*/false);
  if (own_.has_sinusoidal()) {
    v1::EncodingSpec other = own_;
    other.mutable_sinusoidal()->set_frequency_shift(
        own_.sinusoidal().frequency_shift() == 0 ? 1 : 0);
    // This costs less than a parameter, so that a round base with a shift is
    // preferred to an unusual base without one.
    Vary(other, kDigitCost * 1.5);
  }
  for (const v1::RotarySpec& other :
       ScalingOf(own_.rotary()).LikelyMistakes(own_.rotary())) {
    Vary(SpecOf(other), kParameterCost);
  }
  if (own_.rotary().scaling_case() != v1::RotarySpec::SCALING_NOT_SET) {
    Vary(Unscaled(own_), kDigitCost / 2);
  }
}

// Offers every RoPE scaling that can match the estimate.
void CandidateFinder::OfferScalings(const v1::EncodingSpec& unscaled,
                                    const ScalingEstimate& estimate,
                                    double cost) {
  for (const RopeScaling* scaling : AllRopeScalings()) {
    for (const v1::RotarySpec& spec :
         scaling->Fit(estimate, unscaled.rotary(), own_.rotary())) {
      Offer(SpecOf(spec), Ones(), cost);
    }
  }
}

// Offers the scalings that divide the slowest frequency by `factor`, with the
// expected original length and then with each usual one.
void CandidateFinder::OfferExtensions(const v1::EncodingSpec& unscaled,
                                      double factor, double cost) {
  const std::optional<ContextExtension> expected =
      ScalingOf(own_.rotary()).Extension(own_.rotary());
  if (expected) {
    OfferScalings(unscaled,
                  {ContextExtension{factor, expected->original_length}}, cost);
  }
  for (int64_t length = 512; length <= 262144; length *= 2) {
    if (expected && length == expected->original_length) continue;
    OfferScalings(unscaled, {ContextExtension{factor, length}},
                  cost + kDigitCost);
  }
}

void CandidateFinder::ProposeScalings() {
  const v1::EncodingSpec unscaled = Unscaled(own_);
  std::vector<double> bases = FitBasesOfFastest(unscaled, Ones());
  if (bases.empty()) bases.push_back(BaseOf(own_));

  int turning = model_.pairs();
  while (turning > 0 &&
         std::abs(fitted_[turning - 1].value) <= fitted_[turning - 1].error) {
    --turning;
  }
  for (const double base : bases) {
    const double cost = base == BaseOf(own_) ? 0 : CostOf(base);
    const v1::EncodingSpec spec = WithChanges(unscaled, {.base = base});
    const std::vector<double> plain = FrequenciesOf(spec);
    if (plain.empty() || turning == 0) continue;
    const Estimate& slowest = fitted_[turning - 1];
    const double ratio = plain[turning - 1] / slowest.value;
    for (const double factor : Roundest(RoundNumbers(
             {ratio, 2 * ratio * slowest.error / slowest.value}, kLeeway))) {
      if (factor > 1) OfferExtensions(spec, factor, cost + CostOf(factor));
    }
    if (turning < model_.pairs()) {
      OfferScalings(spec, {.turning_pairs = turning},
                    cost + 2 * kParameterCost);
    }
  }
}

void CandidateFinder::ProposeSlopes() {
  const v1::AlibiSpec& own = own_.alibi();
  const int count = own.head_count();
  Vary(own_, 0);
  v1::EncodingSpec spec = own_;
  v1::AlibiSpec& alibi = *spec.mutable_alibi();
  for (const v1::AlibiSpec& slice : LikelyHeadSlices(own)) {
    alibi = slice;
    Offer(spec, Ones(),
          kParameterCost + (slice.first_head() > 0 ? kDigitCost / 2 : 0));
  }

  // The first slope is 2 to the power of -max_bias times some fraction.
  alibi = own;
  const double per_bit = own.max_bias() / std::log(model_.frequencies[0]);
  const auto [slope, error] = fitted_[0];
  for (const double max_bias : RoundNumbers(
           {per_bit * std::log(slope), std::abs(per_bit) * error / slope})) {
    alibi.set_max_bias(max_bias);
    Offer(spec, Ones(), CostOf(max_bias));
  }

  if (std::has_single_bit(static_cast<unsigned>(own.heads()))) return;
  FrequencyCandidate series = {
      .kind = FrequencyCandidate::kGeometricSlopes, .spec = own_, .cost = 1};
  for (int head = own.first_head(); head < own.first_head() + count; ++head) {
    series.frequencies.push_back(
        std::exp2(-own.max_bias() * (head + 1) / own.heads()));
  }
  candidates_.push_back(std::move(series));
}

void CandidateFinder::ProposeUnnamed() {
  FrequencyCandidate free = {
      .kind = FrequencyCandidate::kFree, .spec = own_, .cost = kFreeCost};
  bool any_turns = false;
  for (int i = 0; i < model_.pairs(); ++i) {
    const auto [value, error] = fitted_[i];
    free.frequencies.push_back(error < kInfinity ? value
                                                 : model_.frequencies[i]);
    any_turns |= std::abs(value) > error;
  }
  if (!any_turns) return;
  for (const Format format : {Format::kBfloat16, Format::kFloat16}) {
    // A power that is taken in 16 bits is off by many roundings.
    if (!IsNear(model_.frequencies, 16 * Epsilon(format))) continue;
    FrequencyCandidate rounded = free;
    rounded.kind = FrequencyCandidate::kRounded;
    rounded.format = format;
    rounded.cost = kRoundedCost;
    for (double& value : rounded.frequencies) value = RoundTo(format, value);
    candidates_.push_back(std::move(rounded));
  }
  candidates_.push_back(std::move(free));
}

}  // namespace

FrequencyCandidate FrequencyCandidate::Own(const Formula& formula) {
  return {.frequencies = formula.model.frequencies,
          .spec = formula.spec,
          .factors = Ones()};
}

std::optional<v1::EncodingSpec> FrequencyCandidate::ToSpec() const {
  v1::EncodingSpec result = spec;
  const bool named = kind == kExpected || kind == kNamed;
  if (named && factors == Ones()) return result;
  if (spec.has_rotary()) {
    v1::RotarySpec& rotary = *result.mutable_rotary();
    const bool plain = rotary.has_linear() ||
                       rotary.scaling_case() == v1::RotarySpec::SCALING_NOT_SET;
    if (named && !rotary.has_axes() && factors[0] == -1) {
      rotary.set_reversed(!rotary.reversed());
    } else if (named && plain && !rotary.has_axes() && factors[0] > 0) {
      const double factor = rotary.has_linear() ? rotary.linear().factor() : 1;
      rotary.mutable_linear()->set_factor(factor / factors[0]);
    } else {
      rotary.mutable_frequencies()->mutable_values()->Assign(
          frequencies.begin(), frequencies.end());
    }
    return result;
  }
  if (!named || spec.has_alibi()) return std::nullopt;
  return WithChanges(spec, {.position_factors = factors});
}

std::vector<FrequencyCandidate> ProposeFrequencies(
    const Formula& formula, const std::vector<Estimate>& fitted) {
  // Far more than any head has. Past it, the many scalings would be slow.
  constexpr int kMostScaledPairs = 1024;
  CandidateFinder finder(formula, fitted);
  if (formula.spec.has_alibi()) {
    finder.ProposeSlopes();
  } else {
    finder.ProposeBases();
  }
  if (formula.spec.has_rotary() && formula.model.pairs() <= kMostScaledPairs) {
    finder.ProposeScalings();
  }
  finder.ProposeUnnamed();
  std::vector<FrequencyCandidate> candidates = finder.Take();
  std::stable_sort(candidates.begin(), candidates.end(),
                   [](const FrequencyCandidate& a,
                      const FrequencyCandidate& b) { return a.cost < b.cost; });
  return candidates;
}

}  // namespace posenc::diagnose
