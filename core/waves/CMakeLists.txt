posenc_library(waves
  SOURCES near_tie_plan.cc wave_kernel.cc wave_plan.cc waves.cc
  PUBLIC posenc::exact
  PRIVATE posenc::simd)
