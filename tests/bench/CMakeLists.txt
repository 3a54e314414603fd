posenc_library(timer
  SOURCES timer.cc
  PUBLIC posenc::tensor nlohmann_json::nlohmann_json)
posenc_program(posenc-kernel-timer
  SOURCES kernel_timer.cc
  LINK posenc::timer posenc::encodings)
posenc_program(posenc-client-timer
  SOURCES client_timer.cc
  LINK posenc::timer posenc::client)
posenc_program(posenc-bare-server
  SOURCES bare_server/main.cc
  LINK posenc::stubs posenc::tensor absl::synchronization absl::time)
