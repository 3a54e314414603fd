posenc_test(limits_test
  SOURCES admission_test.cc budget_test.cc worker_pool_test.cc
  LINK posenc::limits)
