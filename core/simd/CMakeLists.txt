posenc_library(simd
  SOURCES dispatch.cc
  PUBLIC posenc::tensor PkgConfig::hwy)
