posenc_test(cache_test
  SOURCES shared_cache_test.cc table_test.cc
  LINK posenc::cache posenc::reference rapidcheck)
