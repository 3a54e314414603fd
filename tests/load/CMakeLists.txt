posenc_program(posenc-crowd SOURCES crowd.cc LINK posenc::client posenc::flags)
set_target_properties(posenc-crowd PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
