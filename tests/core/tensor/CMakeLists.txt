posenc_test(tensor_test
  SOURCES chunk_test.cc frame_test.cc scattered_bytes_test.cc tensor_test.cc
  LINK posenc::tensor)
