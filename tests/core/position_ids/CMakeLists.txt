posenc_test(position_ids_test SOURCES position_ids_test.cc LINK posenc::position_ids)
