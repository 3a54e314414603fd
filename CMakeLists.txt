cmake_minimum_required(VERSION 3.25)
project(posenc VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Exact Transformer positional encodings over gRPC")

# Inside another project, posenc is by default the client library alone.
include(CMakeDependentOption)
option(POSENC_BUILD_PROGRAMS "Build the server and the command line" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(POSENC_BUILD_TESTS "Build the tests and benchmarks"
                       ${PROJECT_IS_TOP_LEVEL} POSENC_BUILD_PROGRAMS OFF)
option(POSENC_BUILD_PYTHON "Build the Python extension, which needs Python's headers" OFF)
option(POSENC_INSTALL "Add the install rules" ${PROJECT_IS_TOP_LEVEL})
option(POSENC_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
option(POSENC_UNITY_BUILD "Compile each folder as one unit: quicker from scratch" ON)
set(POSENC_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as address,undefined")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/bin")

include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

add_subdirectory(proto)
add_subdirectory(core)
add_subdirectory(client)
if(POSENC_BUILD_PROGRAMS)
  add_subdirectory(server)
  if(POSENC_BUILD_PYTHON)
    add_subdirectory(client/python/native)
  endif()
  add_custom_target(posenc_include_order
    COMMAND "${CMAKE_COMMAND}" -D "ROOT=${PROJECT_SOURCE_DIR}"
            -P "${PROJECT_SOURCE_DIR}/cmake/CheckIncludes.cmake"
    COMMENT "Checking the order of includes")
  add_dependencies(posenc posenc_include_order)
  add_dependencies(posenc-server posenc_include_order)
endif()

if(POSENC_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()

if(POSENC_INSTALL)
  include(cmake/Install.cmake)
  if(PROJECT_IS_TOP_LEVEL AND POSENC_BUILD_PROGRAMS)
    include(cmake/Deb.cmake)
  endif()
endif()
