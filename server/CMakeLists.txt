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
# Reflection describes this file too, though it has no message for our code to use.
target_link_options(posenc_server INTERFACE
  LINKER:--require-defined=descriptor_table_posenc_2fv1_2finspect_5fservice_2eproto)

posenc_program(posenc-server
  SOURCES program
  LINK posenc::flags posenc::server absl::synchronization httplib::httplib
       anl) # cpp-httplib needs it before glibc 2.34.
