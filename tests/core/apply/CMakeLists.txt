posenc_test(apply_test SOURCES apply_test.cc LINK posenc::apply posenc::reference posenc::simd)
