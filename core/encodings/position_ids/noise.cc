#include "core/encodings/position_ids/noise.h"

#include "absl/numeric/int128.h"
#include "core/base/split_mix.h"

namespace posenc {
namespace {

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
