posenc_library(formats
  SOURCES column_major.cc csv.cc csv_layout.cc csv_lines.cc csv_number.cc
          csv_precision.cc csv_reader.cc file_format.cc npy.cc npz.cc raw.cc
          safetensors.cc safetensors_header.cc safetensors_json.cc
          stored_tensor.cc tensor_file.cc
  PUBLIC posenc::io posenc::tensor
  PRIVATE absl::flat_hash_set nlohmann_json::nlohmann_json PkgConfig::zip)
