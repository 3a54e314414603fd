# What find_package(posenc) reads. It defines posenc::client, and with
# COMPONENTS in_process also posenc::in_process.

include(CMakeFindDependencyMacro)
find_dependency(Threads)
find_dependency(PkgConfig)
find_dependency(absl CONFIG)

# Debian ships Protocol Buffers without a CMake package.
find_package(Protobuf CONFIG QUIET)
if(NOT Protobuf_FOUND)
  find_dependency(Protobuf MODULE)
endif()

find_dependency(gRPC CONFIG)

pkg_check_modules(xxhash QUIET IMPORTED_TARGET libxxhash)
if(NOT xxhash_FOUND)
  set(posenc_FOUND FALSE)
  set(posenc_NOT_FOUND_MESSAGE "posenc needs xxHash, and pkg-config found no libxxhash")
  return()
endif()

include("${CMAKE_CURRENT_LIST_DIR}/posencTargets.cmake")

if("in_process" IN_LIST posenc_FIND_COMPONENTS)
  if(NOT EXISTS "${CMAKE_CURRENT_LIST_DIR}/posencEngineTargets.cmake")
    set(posenc_FOUND FALSE)
    set(posenc_NOT_FOUND_MESSAGE "in_process needs a posenc built with POSENC_BUILD_PROGRAMS")
    return()
  endif()
  include("${CMAKE_CURRENT_LIST_DIR}/EngineDependencies.cmake")
  include("${CMAKE_CURRENT_LIST_DIR}/posencEngineTargets.cmake")
endif()
