posenc_library(simd
  SOURCES convert.cc dispatch.cc
  PUBLIC posenc::tensor PkgConfig::hwy)
