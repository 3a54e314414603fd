posenc_library(flags
  SOURCES command.cc exhaustion.cc
  PUBLIC posenc::base absl::time
  PRIVATE CLI11::CLI11 ${CMAKE_DL_LIBS})
if(POSENC_SANITIZE)
  target_compile_definitions(posenc_flags PRIVATE POSENC_HAS_SANITIZER)
endif()
