posenc_test(encodings_test
  SOURCES exactness_test.cc families_test.cc near_tie_test.cc validation_test.cc
  LINK posenc::comparison posenc::exact)
