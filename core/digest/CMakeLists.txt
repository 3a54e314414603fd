posenc_library(digest
  SOURCES sha256.cc
  PUBLIC posenc::tensor
  PRIVATE OpenSSL::Crypto)
