posenc_library(timer
  SOURCES timer.cc
  PUBLIC posenc::tensor nlohmann_json::nlohmann_json)
posenc_program(posenc-kernel-timer
  SOURCES kernel_timer.cc
  LINK posenc::timer posenc::apply posenc::encodings posenc::simd)
posenc_program(posenc-client-timer
  SOURCES client_timer.cc
  LINK posenc::timer posenc::client)
set_target_properties(posenc-kernel-timer posenc-client-timer PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
