posenc_library(json
  SOURCES json_text.cc parse.cc
  PUBLIC posenc::base nlohmann_json::nlohmann_json)
