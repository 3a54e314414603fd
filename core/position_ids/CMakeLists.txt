posenc_library(position_ids
  SOURCES media_spans.cc noise.cc position_ids.cc shard.cc
  PUBLIC posenc::encodings)
