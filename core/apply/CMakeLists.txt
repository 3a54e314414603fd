posenc_library(apply
  SOURCES apply.cc
  PUBLIC posenc::tensor
  PRIVATE posenc::simd)
