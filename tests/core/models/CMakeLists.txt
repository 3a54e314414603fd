posenc_test(models_test
  SOURCES config_test.cc resolve_test.cc rotary_test.cc table_test.cc
  LINK posenc::models)
