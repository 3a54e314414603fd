posenc_test(base_test SOURCES text_test.cc LINK posenc::base)
