posenc_test(spec_test SOURCES spec_test.cc LINK posenc::encodings posenc::spec)
