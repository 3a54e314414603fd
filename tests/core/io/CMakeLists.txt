posenc_test(io_test SOURCES atomic_file_test.cc file_test.cc LINK posenc::io)
