#include "core/inspect/diagnose/predict/noise_guard.h"

#include <cmath>
#include <utility>
#include <vector>

namespace posenc::diagnose {

Predictor GuardNoise(Predictor predictor, const WaveModel& model) {
  // A frequency that is a power magnifies the rounding of its exponent.
  constexpr double kMagnification = 8;
  const double harmless = 0.25 * std::abs(model.amplitude);
  const Point fastest = model.Fastest();
  std::vector<double> shares;  // Of the row's noise, for each channel.
  shares.reserve(model.channels.size());
  for (const auto [pair, cosine] : model.channels) {
    const double frequency = pair < 0 ? 0 : std::abs(model.frequencies[pair]);
    shares.push_back(frequency == 0 ? 0
                                    : kMagnification * frequency /
                                          fastest[model.AxisOf(pair)]);
  }
  return [predictor = std::move(predictor), shares = std::move(shares),
          harmless](int64_t number, const Row& seen, Row& expected) {
    const double noise = predictor(number, seen, expected);
    for (int c = 0; noise > harmless && c < seen.width(); ++c) {
      if (std::abs(seen.values[c] - expected.values[c]) >
          seen.slack[c] + expected.slack[c] + harmless + shares[c] * noise) {
        return 0.0;
      }
    }
    return noise;
  };
}

}  // namespace posenc::diagnose
