posenc_library(resample
  SOURCES resample.cc taps.cc
  PUBLIC posenc::tensor)
