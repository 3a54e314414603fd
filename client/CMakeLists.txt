# No encoding maths: of core, it links only base and tensor.
posenc_library(client
  SOURCES cpp EXCLUDE cpp/in_process
  PUBLIC posenc::stubs posenc::tensor posenc::wire absl::function_ref absl::time
         Threads::Threads
  PRIVATE absl::random_random)

if(NOT POSENC_BUILD_PROGRAMS)
  return()
endif()

posenc_library(in_process
  SOURCES cpp/in_process
  PUBLIC posenc::client
  PRIVATE posenc::engine)

posenc_program(posenc
  SOURCES cli
  LINK posenc::engine posenc::flags posenc::in_process posenc::inspect posenc::models)
# It only reads flags and prints, so more optimising would slow the build for nothing.
target_compile_options(posenc PRIVATE -O1)
