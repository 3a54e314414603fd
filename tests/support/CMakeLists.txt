posenc_library(test_support
  SOURCES temp_dir.cc
  PUBLIC posenc::tensor GTest::gmock)

# For tests/support/test_server.h.
add_library(posenc_test_server INTERFACE)
add_library(posenc::test_server ALIAS posenc_test_server)
target_link_libraries(posenc_test_server INTERFACE posenc::client posenc::server)

# It shares no code with core, on purpose.
posenc_library(reference
  SOURCES random_specs.cc reference.cc
  PUBLIC posenc::messages PkgConfig::mpfr)

posenc_library(comparison
  SOURCES comparison.cc
  PUBLIC posenc::encodings posenc::reference)
