posenc_test(store_test
  SOURCES fault_test.cc learned_test.cc publication_test.cc store_test.cc
  LINK posenc::cache posenc::simd posenc::store)

posenc_test(store_service_test SOURCES service_test.cc LINK posenc::test_server)
