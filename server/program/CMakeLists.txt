posenc_program(posenc-server
  SOURCES admin.cc main.cc process.cc settings.cc warm.cc
  LINK posenc::flags posenc::io posenc::json posenc::server posenc::simd
       absl::synchronization httplib::httplib)
