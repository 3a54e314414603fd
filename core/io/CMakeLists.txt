posenc_library(io
  SOURCES atomic_file.cc file.cc file_error.cc
  PUBLIC posenc::base posenc::tensor)
