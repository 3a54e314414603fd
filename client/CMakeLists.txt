# No encoding maths: of core, it links only base and tensor.
posenc_library(client
  SOURCES cpp
  PUBLIC posenc::stubs posenc::tensor posenc::wire absl::function_ref absl::time
         Threads::Threads
  PRIVATE absl::random_random)

if(NOT POSENC_BUILD_PROGRAMS)
  return()
endif()

posenc_program(posenc
  SOURCES cli
  LINK posenc::client posenc::flags posenc::models posenc::server)
