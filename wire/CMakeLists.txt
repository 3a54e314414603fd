posenc_library(wire
  SOURCES byte_buffers.cc
  PUBLIC posenc::tensor gRPC::grpc++)
