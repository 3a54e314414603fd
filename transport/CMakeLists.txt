posenc_library(transport
  SOURCES byte_buffers.cc
  PUBLIC posenc::tensor gRPC::grpc++)
