# Knows nothing of gRPC, so that ThreadSanitizer can check it.
posenc_library(limits
  SOURCES limits
  PUBLIC posenc::base Threads::Threads)

posenc_library(server
  SOURCES . EXCLUDE limits program
  PUBLIC posenc::engine posenc::limits absl::time gRPC::grpc++ PkgConfig::prometheus
  PRIVATE posenc::stubs posenc::wire absl::cleanup absl::random_random gRPC::grpc
          gRPC::grpc++_reflection OpenSSL::SSL spdlog::spdlog
          $<TARGET_NAME_IF_EXISTS:absl::log_initialize>
          $<TARGET_NAME_IF_EXISTS:absl::log_sink_registry>)

posenc_program(posenc-server
  SOURCES program
  LINK posenc::flags posenc::server absl::synchronization httplib::httplib)
