posenc_library(encodings
  SOURCES
    alibi.cc alibi_kernel.cc checked_spec.cc encoding.cc field_checks.cc grid.cc
    learned.cc positions.cc rotary.cc rotary_float32.cc rotary_formula.cc
    sinusoidal.cc t5_buckets.cc wave_encoding.cc
  PUBLIC posenc::store posenc::tensor
  PRIVATE posenc::simd posenc::spec posenc::waves)
