#include "core/inspect/diagnose/explain/value_explainer.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/report/value_findings.h"

namespace posenc::diagnose {
namespace {

// With more float32 noise than this, these explanations would fit any values.
constexpr double kMaxNoise = 0.05;

// The fewest decimals that hold every value. Nothing if all are zero, or if
// they take so many that any float32 would come close.
std::optional<int> CountDecimals(const Sample& sample) {
  constexpr int kMostDecimals = 5;
  std::optional<int> decimals;
  double scale = 1;
  for (const Row& row : sample.rows) {
    for (const double value : row.values) {
      if (value == 0) continue;
      if (!decimals) decimals = 0;
      while (std::abs(value - std::round(value * scale) / scale) >
             Epsilon(Format::kFloat32) * std::abs(value)) {
        if (++*decimals > kMostDecimals) return std::nullopt;
        scale *= 10;
      }
    }
  }
  return decimals;
}

Predictor PredictShortened(Predictor exact, int decimals, bool cut) {
  const auto shorten = [cut, scale = std::pow(10, decimals)](double value) {
    return (cut ? std::trunc(value * scale) : std::round(value * scale)) /
           scale;
  };
  return [exact = std::move(exact), shorten](int64_t number, const Row& seen,
                                             Row& row) {
    const double noise = std::min(exact(number, seen, row), kMaxNoise);
    for (int c = 0; c < row.width(); ++c) {
      // Near a boundary, noise decides which way a value went.
      const double low = shorten(row.values[c] - row.slack[c] - noise);
      const double high = shorten(row.values[c] + row.slack[c] + noise);
      row.values[c] = (low + high) / 2;
      row.slack[c] += (high - low) / 2;
    }
    return 0.0;
  };
}

// The channel that holds each pair's cosine, or else its sine. Negative for a
// pair that has none.
std::vector<int> ChannelsByPair(const std::vector<Channel>& channels,
                                bool cosine) {
  std::vector<int> found(channels.size(), -1);
  for (int c = 0; c < std::ssize(channels); ++c) {
    if (channels[c].pair >= 0 && channels[c].cosine == cosine) {
      found[channels[c].pair] = c;
    }
  }
  return found;
}

Explanation WithoutFunction(const Predictor& expected,
                            const std::vector<Channel>& channels, bool cosine,
                            bool zeros) {
  const std::string lost = cosine ? "cosines" : "sines";
  const std::string kept = cosine ? "sines" : "cosines";
  Finding finding = {
      zeros ? v1::FINDING_CODE_CORRUPT_VALUES : v1::FINDING_CODE_WRONG_LAYOUT,
      absl::StrCat("where the ", lost, " should be, there are ",
                   zeros ? "zeros" : "the " + kept + " again"),
      absl::StrCat("look at the line that should compute the ", lost)};
  return {{std::move(finding)},
          [=, others = ChannelsByPair(channels, !cosine)](
              int64_t number, const Row& seen, Row& row) {
            const double noise = expected(number, seen, row);
            for (int c = 0; c < row.width(); ++c) {
              const Channel& channel = channels[c];
              if (channel.pair < 0 || channel.cosine != cosine) continue;
              const int other = others[channel.pair];
              if (other >= 0) row.values[c] = zeros ? 0 : row.values[other];
            }
            return std::min(noise, kMaxNoise);
          }};
}

}  // namespace

Explainer ExplainByDigits(Predictor expected) {
  return [expected = std::move(expected)](
             const Sample& sample,
             bool widespread) -> std::optional<Explanation> {
    const std::optional<int> decimals = CountDecimals(sample);
    if (!widespread || !decimals) return std::nullopt;
    for (const bool cut : {false, true}) {
      const Predictor shortened = PredictShortened(expected, *decimals, cut);
      if (sample.Fits(shortened)) {
        return Explanation{{DigitsFinding(*decimals, cut)}, shortened};
      }
    }
    return std::nullopt;
  };
}

Explainer ExplainByMissingFunction(Predictor expected,
                                   std::vector<Channel> channels) {
  return [expected = std::move(expected), channels = std::move(channels)](
             const Sample& sample,
             bool widespread) -> std::optional<Explanation> {
    if (!widespread) return std::nullopt;
    for (const bool cosine : {true, false}) {
      for (const bool zeros : {true, false}) {
        Explanation tried = WithoutFunction(expected, channels, cosine, zeros);
        if (sample.Fits(tried.predictor)) return tried;
      }
    }
    return std::nullopt;
  };
}

}  // namespace posenc::diagnose
