posenc_library(store
  SOURCES draft.cc file_system.cc initial_values.cc manifest.cc publication.cc
          rules.cc staging.cc store.cc stored_version.cc
  PUBLIC posenc::digest posenc::resample posenc::tensor absl::time
  PRIVATE posenc::formats posenc::io absl::random_random absl::str_format)
