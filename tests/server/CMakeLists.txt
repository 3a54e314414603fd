posenc_test(server_test
  SOURCES access_test.cc at_once_test.cc diagnose_test.cc encode_test.cc
          overload_test.cc plot_test.cc reactor_test.cc table_test.cc
  LINK posenc::test_server)
