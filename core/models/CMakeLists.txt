posenc_library(models
  SOURCES config.cc families.cc part.cc resolve.cc rotary.cc scaling.cc table.cc
  PUBLIC posenc::base posenc::json posenc::messages)
