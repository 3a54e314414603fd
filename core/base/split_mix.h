#ifndef POSENC_CORE_BASE_SPLIT_MIX_H_
#define POSENC_CORE_BASE_SPLIT_MIX_H_

#include <cstdint>

namespace posenc {

// Output number `index` of the generator SplitMix64, started from `state`.
inline uint64_t SplitMix64(uint64_t state, uint64_t index) {
  uint64_t z = state + (index + 1) * 0x9E3779B97F4A7C15;
  z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
  z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
  return z ^ (z >> 31);
}

}  // namespace posenc

#endif  // POSENC_CORE_BASE_SPLIT_MIX_H_
