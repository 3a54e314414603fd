add_subdirectory(limits)
add_subdirectory(security)

posenc_library(server
  SOURCES address.cc call_record.cc grpc_versions.cc job_reactor.cc job_service.cc
          log.cc metrics.cc routes.cc server.cc switchboard.cc
  PUBLIC posenc::jobs posenc::limits posenc::security absl::time gRPC::grpc++
         PkgConfig::prometheus
  PRIVATE posenc::io posenc::models posenc::simd posenc::wire absl::random_random
          gRPC::grpc gRPC::grpc++_reflection nlohmann_json::nlohmann_json spdlog::spdlog
          $<TARGET_NAME_IF_EXISTS:absl::log_initialize>
          $<TARGET_NAME_IF_EXISTS:absl::log_sink_registry>)
# Reflection needs this schema, which declares no message for our code to use.
target_link_options(posenc_server INTERFACE
  "LINKER:--undefined=descriptor_table_posenc_2fv1_2finspect_5fservice_2eproto")

add_subdirectory(program)
