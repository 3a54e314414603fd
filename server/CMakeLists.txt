posenc_library(server
  SOURCES job_reactor.cc job_service.cc routes.cc server.cc worker_pool.cc
  PUBLIC posenc::jobs absl::time gRPC::grpc++
  PRIVATE posenc::models gRPC::grpc++_reflection spdlog::spdlog)

posenc_program(posenc-server
  SOURCES main.cc
  LINK posenc::flags posenc::server posenc::simd spdlog::spdlog)
