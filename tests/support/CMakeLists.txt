posenc_library(test_support
  SOURCES temp_dir.cc
  PUBLIC posenc::tensor GTest::gmock)
