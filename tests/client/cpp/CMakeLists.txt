posenc_test(client_test SOURCES client_test.cc LINK posenc::test_server)
