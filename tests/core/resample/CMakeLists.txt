posenc_test(resample_test SOURCES resample_test.cc LINK posenc::resample)
