posenc_library(json
  SOURCES from_json.cc json_text.cc parse.cc
  PUBLIC posenc::base nlohmann_json::nlohmann_json protobuf::libprotobuf)
