posenc_test(json_test SOURCES json_text_test.cc parse_test.cc LINK posenc::json)
