posenc_program(posenc-sweep SOURCES sweep.cc LINK posenc::comparison posenc::flags)
set_target_properties(posenc-sweep PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
