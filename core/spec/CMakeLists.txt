posenc_library(spec
  SOURCES defaults.cc fingerprint.cc known_fields.cc
  PUBLIC posenc::base posenc::messages
  PRIVATE absl::flat_hash_map OpenSSL::Crypto)
