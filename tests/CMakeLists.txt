include(GoogleTest)

# posenc_test(NAME SOURCES ... LINK ...) declares the tests of one folder. They
# compile as one unit, because most of the time goes into GoogleTest's headers.
function(posenc_test name)
  cmake_parse_arguments(arg "" "" "SOURCES;LINK" ${ARGN})
  posenc_program(${name} SOURCES ${arg_SOURCES}
                 LINK ${arg_LINK} posenc::test_support GTest::gmock_main)
  target_compile_options(${name} PRIVATE -O0)
  set_target_properties(${name} PROPERTIES
    UNITY_BUILD ON
    UNITY_BUILD_BATCH_SIZE 0
    RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

add_subdirectory(support)
add_subdirectory(core/base)
add_subdirectory(core/json)
add_subdirectory(core/models)
add_subdirectory(core/tensor)
add_subdirectory(core/io)
add_subdirectory(core/formats)
add_subdirectory(core/resample)
add_subdirectory(embed)
add_subdirectory(exactness)
add_subdirectory(core/spec)
add_subdirectory(core/encodings)
add_subdirectory(core/cache)
add_subdirectory(core/apply)
add_subdirectory(core/position_ids)
add_subdirectory(core/store)
add_subdirectory(server)
add_subdirectory(server/limits)
add_subdirectory(load)
add_subdirectory(client/cpp)
add_subdirectory(fuzz)
add_subdirectory(bench)
add_subdirectory(e2e)
add_subdirectory(client/python) # After e2e, which finds POSENC_PYTHON.

# The frozen programs of compat/. Its README explains the variables. CMake's own make
# the C++ project use this build's compiler, libraries and sanitizer.
set(frozen "${CMAKE_CURRENT_SOURCE_DIR}/compat/44b9850")
string(REPLACE ";" ":" prefixes "${CMAKE_PREFIX_PATH}")
set(environment
    "POSENC_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY}"
    "POSENC_BUILD_DIR=${PROJECT_BINARY_DIR}"
    "PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python/src"
    "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    "CMAKE_PREFIX_PATH=${prefixes}"
    "CXX=${CMAKE_CXX_COMPILER}"
    "CXXFLAGS=${CMAKE_CXX_FLAGS} -DNDEBUG $<$<BOOL:${POSENC_SANITIZE}>:-fsanitize=${POSENC_SANITIZE}>")
foreach(name IN ITEMS test_cli test_cli_store test_cpp test_grpc test_python test_server)
  add_test(NAME compat.${name} COMMAND "${POSENC_PYTHON}" -B -m pytest -q "${frozen}/${name}.py")
  set_tests_properties(compat.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)
endforeach()

# This target is never built. It gives clang-tidy a command for the file.
add_library(compat_lint OBJECT EXCLUDE_FROM_ALL "${frozen}/cpp/main.cc")
target_link_libraries(compat_lint PRIVATE posenc::client)
