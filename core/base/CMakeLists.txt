posenc_library(base
  SOURCES path.cc text.cc version.cc
  PUBLIC absl::span absl::status absl::statusor absl::str_format absl::strings)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS "POSENC_VERSION=\"${PROJECT_VERSION}\"")
