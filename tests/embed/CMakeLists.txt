posenc_test(embed_test SOURCES embed_test.cc LINK posenc::client posenc::server)
