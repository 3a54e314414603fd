posenc_library(waves
  SOURCES wave_kernel.cc wave_plan.cc waves.cc
  PUBLIC posenc::exact
  PRIVATE posenc::simd)
