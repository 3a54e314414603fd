posenc_library(exact
  SOURCES real.cc rounding.cc
  PUBLIC posenc::tensor PkgConfig::mpfr absl::function_ref absl::inlined_vector)
