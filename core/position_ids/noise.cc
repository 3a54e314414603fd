#include "core/position_ids/noise.h"

#include "absl/numeric/int128.h"

namespace posenc {
namespace {

// Output number `index` of SplitMix64 started from `state`.
uint64_t SplitMix64(uint64_t state, uint64_t index) {
  uint64_t z = state + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

uint64_t Draw(const v1::PositionNoise& noise, int64_t sequence, int64_t index) {
  return SplitMix64(SplitMix64(noise.seed(), sequence), index);
}

}  // namespace

int64_t RandomOffset(const v1::PositionNoise& noise, int64_t sequence) {
  return absl::Uint128High64(absl::uint128(Draw(noise, sequence, 0)) *
                             (noise.max_offset() + 1));
}

double RandomJitter(const v1::PositionNoise& noise, int64_t sequence,
                    int64_t token) {
  const auto top_bits =
      static_cast<double>(Draw(noise, sequence, token + 1) >> 11);
  return noise.jitter() * (top_bits * 0x1p-52 - 1);
}

}  // namespace posenc
