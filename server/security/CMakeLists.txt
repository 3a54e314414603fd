posenc_library(security
  SOURCES access.cc certificates.cc secrets.cc watched_files.cc
  PUBLIC posenc::base
  PRIVATE posenc::digest posenc::io posenc::json absl::cleanup OpenSSL::Crypto
          OpenSSL::SSL)
