posenc_library(checkpoint
  SOURCES checkpoint.cc hub_cache.cc import.cc layouts.cc recognize.cc
  PUBLIC posenc::formats
  PRIVATE posenc::json posenc::models)
