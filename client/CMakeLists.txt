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

# Finds a model's config, on disk or on the hub. The server never links it.
posenc_library(model_files
  SOURCES models
  PUBLIC posenc::models
  PRIVATE httplib::httplib anl) # cpp-httplib needs anl before glibc 2.34.

posenc_program(posenc
  SOURCES cli
  LINK posenc::engine posenc::flags posenc::in_process posenc::inspect posenc::model_files)
# It only reads flags and prints, so more optimising would slow the build for nothing.
target_compile_options(posenc PRIVATE -O1)
