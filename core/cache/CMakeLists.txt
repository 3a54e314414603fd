posenc_library(cache
  SOURCES block_memory.cc shared_cache.cc spec_cache.cc table.cc table_cache.cc
  PUBLIC posenc::encodings Threads::Threads)
