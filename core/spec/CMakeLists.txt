posenc_library(spec
  SOURCES defaults.cc fingerprint.cc known_fields.cc
  PUBLIC posenc::base posenc::messages
  PRIVATE posenc::digest absl::flat_hash_map)
