posenc_program(posenc-kernel-timer
  SOURCES kernel_timer.cc
  LINK posenc::encodings posenc::simd)
set_target_properties(posenc-kernel-timer PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}/tests/bin")
