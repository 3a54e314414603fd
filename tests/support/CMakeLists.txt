posenc_library(test_support
  SOURCES temp_dir.cc
  PUBLIC posenc::tensor GTest::gmock)

# For tests/support/test_server.h.
add_library(posenc_test_server INTERFACE)
add_library(posenc::test_server ALIAS posenc_test_server)
target_link_libraries(posenc_test_server INTERFACE posenc::client posenc::server
                      spdlog::spdlog)
