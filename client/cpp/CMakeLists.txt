# No encoding maths: of core, it links only core/tensor.
posenc_library(client
  SOURCES build_positions.cc channel.cc client.cc diagnose.cc embed.cc encode.cc
          get_table.cc plot.cc proxy.cc raw_streams.cc receiver.cc requests.cc
          retry.cc store_client.cc
  PUBLIC posenc::stubs posenc::tensor posenc::wire absl::function_ref absl::time
         Threads::Threads
  PRIVATE absl::random_random)
