# Knows nothing of gRPC, so that ThreadSanitizer can check it.
posenc_library(limits
  SOURCES admission.cc budget.cc resources.cc worker_pool.cc
  PUBLIC posenc::base Threads::Threads)
