posenc_library(timer
  SOURCES timer.cc
  PUBLIC posenc::tensor nlohmann_json::nlohmann_json)
posenc_program(posenc-kernel-timer
  SOURCES kernel_timer.cc
  LINK posenc::timer posenc::apply posenc::encodings posenc::simd)
posenc_program(posenc-client-timer
  SOURCES client_timer.cc
  LINK posenc::timer posenc::client)
posenc_program(posenc-bare-server
  SOURCES bare_server/main.cc
  LINK posenc::stubs posenc::tensor absl::synchronization absl::time)
set_target_properties(posenc-kernel-timer posenc-client-timer posenc-bare-server PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
