#include "core/inspect/diagnose/explain/wave_search.h"

#include <algorithm>
#include <cmath>
#include <set>
#include <utility>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/explain/angles.h"
#include "core/inspect/diagnose/explain/frequency_fit.h"
#include "core/inspect/diagnose/explain/position_decoder.h"
#include "core/inspect/diagnose/predict/noise_guard.h"

namespace posenc::diagnose {
namespace {

// What each change adds to the cost of an explanation. Those that could fit
// more kinds of data cost more; frequency_candidates.cc has the costs of
// frequencies.
constexpr double kChangeCost = 1;
constexpr double kFurtherRoundingCost = 0.05;
constexpr double kBadValuesCost = 0.5;
constexpr double kDecodedIdsCost = 1.8;
constexpr double kLowPrecisionCost = 2.5;

// With more of its pairs off the circle, a layout is not the table's.
constexpr double kMostOffCircle = 0.2;

// Large angles are allowed so much float32 noise that they would fit anything.
constexpr double kMostNoise = 0.3;

// A fault that begins partway along the table seldom reaches these first rows.
constexpr int kHeadRows = 16;

// Takes each row's position from the row itself, unless it follows on from the
// last.
class DecodedIdsPredictor {
 public:
  DecodedIdsPredictor(const WaveModel& model, RowPositions placement)
      : evaluator_(model),
        decoder_(model),
        placement_(std::move(placement)),
        linear_(model.linear) {}

  double operator()(int64_t number, const Row& seen, Row& expected) {
    const Point given = placement_.at(number);
    double noise = evaluator_.Evaluate(next_, expected);
    if (std::isnan(given[0]) || !Agree(seen, expected, noise)) {
      next_ = decoder_.Locate(seen, given);
      noise = evaluator_.Evaluate(next_, expected);
      // Rounded biases tell their position only to within their rounding.
      for (int c = 0; linear_ && c < seen.width(); ++c) {
        expected.slack[c] += seen.slack[c];
      }
    }
    for (int axis = 0; axis < placement_.axes; ++axis) ++next_[axis];
    return std::min(noise, kMostNoise);
  }

 private:
  WaveEvaluator evaluator_;
  PositionDecoder decoder_;
  RowPositions placement_;
  bool linear_;
  Point next_ = {};
};

// The roundings that code may apply, each with its cost.
std::vector<std::pair<Rounding, double>> Roundings(const Rounding& own) {
  if (own != Rounding()) return {{Rounding(), kChangeCost}};
  std::vector<std::pair<Rounding, double>> roundings;
  for (const Format format :
       {Format::kBfloat16, Format::kFloat16, Format::kTf32}) {
    for (const int steps : {0b001, 0b010, 0b100, 0b011, 0b101, 0b110, 0b111}) {
      // TF32 rounds the factors of a product, and never the product.
      if (format == Format::kTf32 && (steps & 0b100) != 0) continue;
      const auto at = [&](int step) {
        return (steps & step) != 0 ? format : Format::kFloat64;
      };
      const int further = (steps & 1) + (steps >> 1 & 1) + (steps >> 2) - 1;
      roundings.push_back({{at(0b001), at(0b010), at(0b100)},
                           kChangeCost + further * kFurtherRoundingCost});
    }
  }
  return roundings;
}

// Whether they come from a spec, and are no faster than the formula's own.
bool HasPlainFrequencies(const WaveFit& fit) {
  return fit.candidate.kind <= FrequencyCandidate::kNamed &&
         fit.model.Fastest()[0] <= fit.variant.formula.model.Fastest()[0];
}

class Search {
 public:
  Search(const WaveProblem& question, const Sample& sample,
         bool allow_low_precision)
      : question_(question),
        whole_sample_(sample),
        allow_low_precision_(allow_low_precision) {}

  std::optional<WaveFit> Run() {
    for (Variant& variant : VariantsOf(question_.formula, question_.use)) {
      WaveFit fit = {.candidate = FrequencyCandidate::Own(variant.formula),
                     .model = variant.formula.model,
                     .placement = question_.coordinates,
                     .cost = variant.finding ? kChangeCost : 0};
      fit.variant = std::move(variant);
      if (fit.variant.finding && !PairReader(fit.model).has_angles()) {
        // Nothing rules such a variant out early, so it is only tried as it is.
        KeepOnCircle(fit.model);
        Try(fit);
      } else if (IsWorthTrying(fit.cost)) {
        ChooseAmplitude(std::move(fit));
      }
    }
    return std::move(best_);
  }

 private:
  bool IsWorthTrying(double cost) const { return !best_ || cost < best_->cost; }

  // Leaves in `sample_` what lies on the model's circle.
  double KeepOnCircle(const WaveModel& model) {
    sample_ = whole_sample_;
    return off_circle_ = PairReader(model).IgnoreOffCircle(sample_);
  }

  void ChooseAmplitude(WaveFit fit);
  void ChooseFrequencies(const WaveFit& fit);
  void ChoosePositions(const WaveFit& fit);
  void ChooseRounding(WaveFit fit);
  std::set<Point> FitShifts(const WaveFit& fit) const;

  void Try(const WaveFit& fit) {
    if (IsWorthTrying(fit.cost) && !HidesInNoise(fit) &&
        sample_.Fits(fit.MakePredictor())) {
      best_ = fit;
    }
  }

  bool HidesInNoise(const WaveFit& fit) const {
    const Point first = fit.placement.at(sample_.numbers[0]);
    const double angle = fit.model.LargestAngle(first);
    return !fit.model.linear && kFloat32Noise * angle > kMostNoise &&
           angle > 4 * question_.formula.model.LargestAngle(first);
  }

  const WaveProblem& question_;
  const Sample& whole_sample_;
  const bool allow_low_precision_;
  Sample sample_;
  double off_circle_ = 0;
  std::optional<WaveFit> best_;
};

void Search::ChooseAmplitude(WaveFit fit) {
  double& amplitude = fit.model.amplitude;
  const double own = amplitude;
  if (KeepOnCircle(fit.model) > 0 && !fit.model.linear) {
    const Estimate radius = PairReader(fit.model).Radius(whole_sample_);
    if (radius.value <= radius.error) return;
    amplitude = radius.value;
    const double least_off = KeepOnCircle(fit.model);
    if (least_off > kMostOffCircle) return;
    // The test of the circle is too lenient to choose among round numbers.
    std::vector<double> choices =
        RoundNumbers({radius.value, radius.error / 8});
    choices.insert(choices.begin(), {own, 1, own * own});
    choices.push_back(radius.value);
    for (const double choice : choices) {
      amplitude = choice;
      if (KeepOnCircle(fit.model) <= 2 * least_off) break;
    }
  }
  if (off_circle_ > 2 * kMostOffCircle) return;
  if (off_circle_ > 0) fit.cost += kBadValuesCost;
  if (amplitude != own) fit.cost += kChangeCost;
  ChooseFrequencies(fit);
  if (fit.model.linear) return;
  if (amplitude == own) fit.cost += kChangeCost;
  amplitude = -amplitude;
  ChooseFrequencies(fit);
}

void Search::ChooseFrequencies(const WaveFit& fit) {
  ChoosePositions(fit);
  if (!PairReader(fit.model).has_angles()) return;
  const Sample head = sample_.Head(kHeadRows);
  const std::pair<const Sample*, bool> ways[] = {
      {&sample_, true}, {&sample_, false}, {&head, false}};
  std::set<std::vector<double>> tried;
  for (const auto& [rows, anchored] : ways) {
    if (!IsWorthTrying(fit.cost + kChangeCost)) return;
    for (FrequencyCandidate& candidate : ProposeFrequencies(
             fit.variant.formula,
             FitFrequencies(fit.model, *rows, fit.placement, anchored))) {
      if (!IsWorthTrying(fit.cost + candidate.cost)) break;
      if (!tried.insert(candidate.frequencies).second) continue;
      WaveFit changed = fit;
      changed.cost += candidate.cost;
      changed.model.frequencies = candidate.frequencies;
      changed.candidate = std::move(candidate);
      ChoosePositions(changed);
    }
  }
}

std::set<Point> Search::FitShifts(const WaveFit& fit) const {
  // Rows cannot be decoded without their sines, or with rounded frequencies.
  std::set<Point> shifts = {{-2}, {-1}, {1}, {2}};
  const WaveModel& model = fit.model;
  const PositionDecoder decoder(model);
  for (const int i : {0, std::min(2, sample_.size() - 1), sample_.size() / 2}) {
    const Point given = fit.placement.at(sample_.numbers[i]);
    if (std::isnan(given[0])) continue;
    // The shift as it was read, and then in the roundest numbers that allows.
    Point exact = {};
    Point round = {};
    for (int axis = 0; axis < model.axes; ++axis) {
      const auto found = decoder.Decode(sample_.rows[i], axis, given[axis]);
      if (!found) continue;
      round[axis] = exact[axis] = found->value - given[axis];
      if (exact[axis] == std::floor(exact[axis])) continue;
      round[axis] = RoundNumbers({exact[axis], found->error}).front();
    }
    shifts.insert({exact, round});
  }
  // Decoding looks near the given position, but a start is often just ignored.
  const double start = fit.placement.at(sample_.numbers[0])[0];
  if (model.axes == 1 && start > 0) shifts.insert({-start});
  shifts.erase(Point{});
  return shifts;
}

void Search::ChoosePositions(const WaveFit& fit) {
  if (!IsWorthTrying(fit.cost)) return;
  Try(fit);
  if (!IsWorthTrying(fit.cost + kChangeCost)) return;
  for (const Point& shift : FitShifts(fit)) {
    WaveFit shifted = fit;
    shifted.cost += kChangeCost + 1e-3 * DigitsOf(shift[0]);
    shifted.shift = shift;
    for (int axis = 0; axis < fit.model.axes; ++axis) {
      shifted.model.offsets[axis] += shift[axis];
    }
    Try(shifted);
    ChooseRounding(std::move(shifted));
  }
  for (const auto& [placement, finding] : question_.position_mistakes) {
    WaveFit moved = fit;
    moved.cost += kChangeCost;
    moved.placement = placement;
    moved.position_mistake = finding;
    Try(moved);
  }
  ChooseRounding(fit);

  // A single pair, or freely fitted frequencies, would match some position
  // whatever the values are.
  if (fit.model.pairs() < 2 || !HasPlainFrequencies(fit)) return;
  WaveFit free = fit;
  free.cost += kDecodedIdsCost;
  free.decoded_ids = true;
  Try(free);
}

void Search::ChooseRounding(WaveFit fit) {
  const double cost = fit.cost;
  if (!IsWorthTrying(cost + kChangeCost)) return;
  const Rounding own = fit.model.rounding;
  for (const auto& [rounding, extra] : Roundings(own)) {
    fit.model.rounding = rounding;
    fit.cost = cost + extra;
    Try(fit);
  }
  // The allowance for low precision grows with the angles, so it is not
  // combined with a change that makes them larger.
  if (!allow_low_precision_ || off_circle_ > 0 || !HasPlainFrequencies(fit) ||
      std::abs(fit.shift[0]) > 4) {
    return;
  }
  // Without sine and cosine pairs to check, a variant in low precision would
  // fit any values.
  if (fit.variant.finding && !PairReader(fit.model).has_angles()) return;
  fit.model.rounding = own;
  fit.cost = cost + kLowPrecisionCost;
  for (const Format format : {Format::kFloat16, Format::kBfloat16}) {
    fit.model.low_precision = format;
    Try(fit);
  }
}

}  // namespace

Predictor WaveFit::MakePredictor() const {
  if (decoded_ids) return DecodedIdsPredictor(model, placement);
  return GuardNoise(PredictWaves(model, placement), model);
}

std::optional<v1::EncodingSpec> WaveFit::ToSpec() const {
  const std::optional<v1::EncodingSpec> spec = candidate.ToSpec();
  if (!spec) return std::nullopt;
  const std::optional<Formula> formula =
      Formula::Of(WithChanges(*spec, {.offsets = model.offsets}));
  if (!formula) return std::nullopt;
  if (formula->model.amplitude == model.amplitude) return formula->spec;
  return WithChanges(formula->spec, {.amplitude = model.amplitude});
}

std::optional<WaveFit> SearchWaves(const WaveProblem& question,
                                   const Sample& sample,
                                   bool allow_low_precision) {
  if (sample.size() == 0 || question.formula.model.pairs() == 0) {
    return std::nullopt;
  }
  return Search(question, sample, allow_low_precision).Run();
}

}  // namespace posenc::diagnose
