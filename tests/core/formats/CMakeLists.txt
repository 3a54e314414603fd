posenc_test(formats_test SOURCES tensor_file_test.cc LINK posenc::formats)
