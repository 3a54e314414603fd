# Knows nothing of gRPC, so that ThreadSanitizer can check it.
posenc_library(limits
  SOURCES limits
  PUBLIC posenc::base absl::time Threads::Threads)

# The explorer's files, in a unit of their own, so that a change to one is quick to build.
set(web_root "${PROJECT_SOURCE_DIR}/client/web/static")
file(GLOB_RECURSE web_files CONFIGURE_DEPENDS "${web_root}/*.html" "${web_root}/*.js"
     "${web_root}/*.css" "${web_root}/*.svg")
add_custom_command(OUTPUT web_files.cc
  COMMAND "${CMAKE_COMMAND}" -D "ROOT=${web_root}" -D "FILES=${web_files}"
          -D OUTPUT=web_files.cc -P "${PROJECT_SOURCE_DIR}/cmake/EmbedWebFiles.cmake"
  DEPENDS ${web_files} "${PROJECT_SOURCE_DIR}/cmake/EmbedWebFiles.cmake"
  COMMENT "Embedding the explorer's files" VERBATIM)
add_library(posenc_web_files STATIC web_files.cc)
posenc_set_flags(posenc_web_files)

posenc_library(server
  SOURCES . EXCLUDE limits program
  PUBLIC posenc::engine posenc::limits absl::time gRPC::grpc++ PkgConfig::prometheus
         OpenSSL::SSL
  PRIVATE posenc::flags posenc::stubs posenc::wire absl::cleanup absl::random_random
          gRPC::grpc gRPC::grpc++_reflection spdlog::spdlog posenc_web_files
          httplib::httplib anl # cpp-httplib needs it before glibc 2.34.
          $<TARGET_NAME_IF_EXISTS:absl::log_initialize>
          $<TARGET_NAME_IF_EXISTS:absl::log_sink_registry>)
# Reflection describes this file too, though it has no message for our code to use.
target_link_options(posenc_server INTERFACE
  LINKER:--require-defined=descriptor_table_posenc_2fv1_2finspect_5fservice_2eproto)

posenc_program(posenc-server
  SOURCES program
  LINK posenc::flags posenc::server absl::synchronization httplib::httplib)
