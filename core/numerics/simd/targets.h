// Chooses the instruction sets that kernels are compiled for. Include it before
// any Highway header.

#ifndef POSENC_CORE_NUMERICS_SIMD_TARGETS_H_
#define POSENC_CORE_NUMERICS_SIMD_TARGETS_H_

// The portable target is then the one-lane HWY_SCALAR on every compiler.
#define HWY_BROKEN_EMU128 1

// The kernels keep vectors in structs, which SVE's and RVV's cannot be, and the
// other x86 targets would add build time and no speed.
#define HWY_DISABLED_TARGETS \
  (~(HWY_AVX3 | HWY_AVX2 | HWY_SSE4 | HWY_NEON | HWY_SCALAR))

// Keeps the portable target even where every CPU has a better one.
#define HWY_COMPILE_ALL_ATTAINABLE

#include "hwy/detect_targets.h"

#endif  // POSENC_CORE_NUMERICS_SIMD_TARGETS_H_
