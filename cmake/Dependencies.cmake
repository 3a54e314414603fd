# Finds every library, and hides how the two supported sets differ: Debian 12's
# packages and conda-forge's (deploy/environment.yml).

# RE2's package caches this. It would add -pthread to the flags of the second run of
# CMake, and so rebuild everything.
unset(THREADS_HAVE_PTHREAD_ARG CACHE)
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(absl CONFIG REQUIRED)

# Debian ships Protocol Buffers without a CMake package.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_package(Protobuf MODULE REQUIRED)
endif()

find_package(gRPC CONFIG REQUIRED)
pkg_check_modules(xxhash REQUIRED IMPORTED_TARGET libxxhash)

# The client needs only the above, which posencConfig.cmake finds again.
if(NOT POSENC_BUILD_PROGRAMS)
  return()
endif()

include(cmake/EngineDependencies.cmake)

# The engine uses only their headers, so its users do not need them.
find_path(RAPIDJSON_INCLUDE_DIR rapidjson/reader.h REQUIRED)
find_path(BOOST_INCLUDE_DIR boost/tokenizer.hpp REQUIRED)

find_package(spdlog CONFIG REQUIRED)
find_package(CLI11 CONFIG REQUIRED)
# Its CMake package would also want the libraries of parts that we do not use.
pkg_check_modules(prometheus REQUIRED IMPORTED_TARGET prometheus-cpp-core)

# Debian compiles cpp-httplib, and conda-forge ships it as a header.
find_package(httplib CONFIG QUIET)
if(NOT httplib_FOUND)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET cpp-httplib)
  add_library(httplib::httplib ALIAS PkgConfig::httplib)
endif()

if(POSENC_BUILD_TESTS)
  find_package(GTest CONFIG REQUIRED)
  find_package(rapidcheck CONFIG REQUIRED)
endif()
