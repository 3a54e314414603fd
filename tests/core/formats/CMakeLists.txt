posenc_test(formats_test
  SOURCES column_major_test.cc csv_reader_test.cc csv_test.cc
          file_format_test.cc mutation_test.cc
          npy_test.cc safetensors_test.cc tensor_file_test.cc
  LINK posenc::formats)
