posenc_library(cache
  SOURCES shared_cache.cc table.cc table_cache.cc
  PUBLIC posenc::encodings Threads::Threads)
