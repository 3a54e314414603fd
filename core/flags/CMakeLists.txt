posenc_library(flags
  SOURCES command.cc
  PUBLIC posenc::base absl::time
  PRIVATE CLI11::CLI11)
