posenc_test(cache_test
  SOURCES block_memory_test.cc shared_cache_test.cc spec_cache_test.cc table_test.cc
  LINK posenc::cache posenc::reference rapidcheck)
