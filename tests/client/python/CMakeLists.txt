# The Python package against the real server: one CTest test for each file.

file(GLOB files CONFIGURE_DEPENDS test_*.py)
foreach(file IN LISTS files)
  cmake_path(GET file STEM name)
  add_test(NAME python.${name} COMMAND "${POSENC_PYTHON}" -B -m pytest -q "${file}")
  set_tests_properties(python.${name} PROPERTIES ENVIRONMENT
    "POSENC_BIN_DIR=${CMAKE_RUNTIME_OUTPUT_DIRECTORY};PROTOC=$<TARGET_FILE:protobuf::protoc>")
endforeach()
