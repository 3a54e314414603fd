include(GoogleTest)

# posenc_test(FOLDER [EXCLUDE ...] LINK ...) declares the tests in and below a folder.
# The program is tests/bin/NAME_test, after the folder's last name.
function(posenc_test folder)
  cmake_parse_arguments(arg "" "" "EXCLUDE;LINK" ${ARGN})
  cmake_path(GET folder FILENAME name)
  posenc_program(${name}_test SOURCES ${folder} EXCLUDE ${arg_EXCLUDE}
                 LINK ${arg_LINK} posenc::test_support GTest::gmock_main)
  target_compile_options(${name}_test PRIVATE -O0)
  gtest_discover_tests(${name}_test DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES
                       DISCOVERY_TIMEOUT 60 PROPERTIES ENVIRONMENT RC_PARAMS=seed=1)
endfunction()

set(program_dir "${CMAKE_RUNTIME_OUTPUT_DIRECTORY}")
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")

add_subdirectory(support)

posenc_test(core/base LINK posenc::base)
posenc_test(core/tensor LINK posenc::tensor)
posenc_test(core/formats LINK posenc::formats)
posenc_test(core/numerics LINK posenc::numerics posenc::reference)
posenc_test(core/store LINK posenc::store)
posenc_test(core/encodings LINK posenc::comparison rapidcheck)
posenc_test(core/models LINK posenc::models)
posenc_test(core/inspect LINK posenc::inspect PkgConfig::png)
posenc_test(core/engine LINK posenc::engine)
posenc_test(server EXCLUDE server/limits LINK posenc::test_server)
posenc_test(server/limits LINK posenc::limits)
posenc_test(client LINK posenc::in_process posenc::test_server)

# The programs of the slow checks.
posenc_program(posenc-sweep SOURCES exactness LINK posenc::comparison posenc::flags)
posenc_program(posenc-crowd SOURCES load LINK posenc::client posenc::flags)
if(TARGET aws-cpp-sdk-s3)
  posenc_program(posenc-sdk-download SOURCES s3 LINK aws-cpp-sdk-core aws-cpp-sdk-s3)
endif()
add_subdirectory(bench)
add_subdirectory(fuzz)

set(POSENC_PYTHON "" CACHE FILEPATH "A Python that has NumPy and pytest")
if(NOT POSENC_PYTHON)
  function(has_test_modules result python)
    execute_process(COMMAND "${python}" -c "import numpy, pytest"
                    RESULT_VARIABLE failed OUTPUT_QUIET ERROR_QUIET)
    if(failed)
      set(${result} FALSE PARENT_SCOPE)
    endif()
  endfunction()
  unset(POSENC_PYTHON CACHE)
  find_program(POSENC_PYTHON python3 VALIDATOR has_test_modules)
endif()
if(NOT POSENC_PYTHON)
  message(WARNING "No python3 has NumPy and pytest, so the end-to-end tests will fail")
endif()

# posenc_pytest(FOLDER) declares one test for each file, which runs the real programs.
function(posenc_pytest folder)
  cmake_path(GET folder FILENAME group)
  file(GLOB files CONFIGURE_DEPENDS ${folder}/test_*.py)
  foreach(file IN LISTS files)
    cmake_path(GET file STEM name)
    add_test(NAME ${group}.${name} COMMAND "${POSENC_PYTHON}" -B -m pytest -q "${file}")
    set_tests_properties(${group}.${name} PROPERTIES ENVIRONMENT
      "POSENC_BIN_DIR=${program_dir};PROTOC=$<TARGET_FILE:protobuf::protoc>")
  endforeach()
endfunction()

posenc_pytest(docs)
posenc_pytest(e2e)
posenc_pytest(client/python)

# The frozen programs of compat/. Its README explains the variables. CMake's own make
# the C++ project use this build's compiler, libraries and sanitizer.
set(frozen "${CMAKE_CURRENT_SOURCE_DIR}/compat/44b9850")
string(REPLACE ";" ":" prefixes "${CMAKE_PREFIX_PATH}")
set(flags "${CMAKE_CXX_FLAGS} -DNDEBUG")
if(POSENC_SANITIZE)
  string(APPEND flags " -fsanitize=${POSENC_SANITIZE}")
endif()
set(environment
    "POSENC_BIN_DIR=${program_dir}"
    "POSENC_BUILD_DIR=${PROJECT_BINARY_DIR}"
    "PYTHONPATH=${PROJECT_SOURCE_DIR}/client/python/src:${PROJECT_BINARY_DIR}/python"
    "CMAKE_GENERATOR=${CMAKE_GENERATOR}"
    "CMAKE_PREFIX_PATH=${prefixes}"
    "CXX=${CMAKE_CXX_COMPILER}"
    "CXXFLAGS=${flags}")
foreach(name IN ITEMS test_cli test_cli_store test_cpp test_grpc test_python test_server)
  add_test(NAME compat.${name} COMMAND "${POSENC_PYTHON}" -B -m pytest -q "${frozen}/${name}.py")
  set_tests_properties(compat.${name} PROPERTIES ENVIRONMENT "${environment}" TIMEOUT 900)
endforeach()

# These targets are never built. They give clang-tidy a command for each file.
add_library(compat_lint OBJECT EXCLUDE_FROM_ALL "${frozen}/cpp/main.cc")
target_link_libraries(compat_lint PRIVATE posenc::client)
add_library(package_lint OBJECT EXCLUDE_FROM_ALL package/in_process/main.cc)
target_link_libraries(package_lint PRIVATE posenc::in_process)
