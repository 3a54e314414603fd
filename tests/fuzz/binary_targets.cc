// The targets of .npy, .npz and safetensors files.

#include <zip.h>

#include <algorithm>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/formats/header_bytes.h"
#include "core/formats/npy.h"
#include "core/formats/safetensors_header.h"
#include "tests/fuzz/file_reading.h"
#include "tests/fuzz/target.h"

namespace posenc::fuzz {
namespace {

std::string NpyOf(const Tensor& tensor) {
  return absl::StrCat(Required(BuildNpyHeader(tensor.info()), ".npy holds it"),
                      AsText(tensor.bytes()));
}

std::string SafetensorsOf(const std::vector<const Tensor*>& tensors) {
  std::vector<NamedTensorInfo> entries;
  std::string data;
  for (const Tensor* tensor : tensors) {
    entries.push_back({absl::StrCat("t", entries.size()), tensor->info()});
    absl::StrAppend(&data, AsText(tensor->bytes()));
  }
  return Required(BuildSafetensorsHeader(entries, {{"key", "value"}}),
                  "safetensors holds it") +
         data;
}

bool RunBinaryFile(const std::string& input) {
  const std::optional<FileContents> read = ReadAsFile(input);
  if (!read) return false;
  RequireHolds(read->format == FileFormat::kSafetensors
                   ? SafetensorsOf({&read->tensor})
                   : NpyOf(read->tensor),
               read->tensor, "what was read can be written and read again");
  return true;
}

// Changes the header that follows a length of `size` bytes at `offset`.
void MutateHeader(std::string& input, size_t offset, int size,
                  Mutation& mutation) {
  const size_t begin = offset + size;
  if (input.size() < begin) return;
  std::string header =
      input.substr(begin, DecodeLength(input.substr(offset, size)));
  const size_t old_size = header.size();
  mutation.mutate_bytes(header);
  input.replace(offset, size + old_size,
                EncodeLength(header.size(), size) + header);
}

std::vector<std::string> NpySeeds() {
  std::vector<std::string> seeds;
  for (const Tensor& tensor : SeedTensors()) {
    if (tensor.info().dtype() == v1::DTYPE_BFLOAT16) continue;
    seeds.push_back(NpyOf(tensor));
    seeds.push_back(absl::StrReplaceAll(
        NpyOf(tensor), {{"False", "True "}, {"'<f", "'>f"}, {"<i4", "|u1"}}));
  }
  return seeds;
}

std::vector<std::string> SafetensorsSeeds() {
  const std::vector<Tensor> tensors = SeedTensors();
  std::vector<std::string> seeds;
  for (size_t i = 0; i < tensors.size(); ++i) {
    seeds.push_back(SafetensorsOf({&tensors[i]}));
    if (i > 1) seeds.push_back(SafetensorsOf({&tensors[i], &tensors[i - 2]}));
  }
  return seeds;
}

std::string NpzOf(const std::map<std::string, std::string>& members,
                  int32_t method) {
  zip_source_t* const buffer = zip_source_buffer_create(nullptr, 0, 0, nullptr);
  zip_source_keep(buffer);
  zip_t* const archive = zip_open_from_source(buffer, ZIP_TRUNCATE, nullptr);
  for (const auto& [name, content] : members) {
    const int64_t index = zip_file_add(
        archive, name.c_str(),
        zip_source_buffer(archive, content.data(), content.size(), 0), 0);
    zip_set_file_compression(archive, index, method, 0);
    zip_file_set_dostime(archive, index, 0, 33,
                         0);  // The same bytes each time.
  }
  zip_stat_t facts;
  Require(zip_close(archive) == 0 && zip_source_stat(buffer, &facts) == 0 &&
              zip_source_open(buffer) == 0,
          "an archive is made");
  std::string bytes(facts.size, '\0');
  zip_source_read(buffer, bytes.data(), bytes.size());
  zip_source_free(buffer);
  return bytes;
}

std::vector<std::string> NpzSeeds() {
  const std::vector<std::string> arrays = NpySeeds();
  std::vector<std::string> seeds;
  for (size_t i = 1; i < arrays.size(); i += 3) {
    seeds.push_back(NpzOf({{"arr_0.npy", arrays[i]}}, ZIP_CM_STORE));
    seeds.push_back(
        NpzOf({{"cos.npy", arrays[i]}, {"sin.npy", arrays[i - 1]}, {"x", "y"}},
              ZIP_CM_DEFLATE));
  }
  return seeds;
}

// A changed member would fail its checksum, so this packs a changed one anew.
void MutateNpz(std::string& input, Mutation& mutation) {
  if (!mutation.OneIn(8)) return mutation.mutate_bytes(input);
  static const std::vector<std::string> arrays = NpySeeds();
  std::string array = mutation.Pick(arrays);
  MutateHeader(array, 8, 2, mutation);
  input = NpzOf({{"x.npy", array}},
                mutation.OneIn(2) ? ZIP_CM_STORE : ZIP_CM_DEFLATE);
}

std::vector<std::string> WithLargeNumbers(absl::string_view words) {
  return absl::StrSplit(
      absl::StrCat(words,
                   " -1 0, 1, 65536 2147483648 4294967296 4611686018427387904 "
                   "9223372036854775807 18446744073709551616"),
      ' ');
}

}  // namespace

Target NpyTarget() {
  return {"npy", RunBinaryFile, NpySeeds,
          WithLargeNumbers("'descr': 'fortran_order': 'shape': True False L u' "
                           "(), [( '|b1' '>u8' '<u2' '=i1' '<c8' '|O' '<V2' "
                           "'<M8[s]' '<U3' 'float32' 'double'"),
          [](std::string& input, Mutation& mutation) {
            const bool is_version_1 = input.size() > 6 && input[6] == 1;
            MutateHeader(input, 8, is_version_1 ? 2 : 4, mutation);
          }};
}

Target NpzTarget() {
  return {"npz",
          RunBinaryFile,
          NpzSeeds,
          {"PK\1\2", "PK\3\4", "PK\5\6", "PK\6\6", "PK\6\7", "PK\7\10", ".npy",
           "\xFF\xFF\xFF\xFF", std::string("\1\0\20\0", 4), "__MACOSX/",
           "/data.pkl", "xl/workbook.xml"},
          MutateNpz};
}

Target SafetensorsTarget() {
  return {
      "safetensors", RunBinaryFile, SafetensorsSeeds,
      WithLargeNumbers(
          R"("dtype": "shape": "data_offsets": "__metadata__": "BOOL" "U8" )"
          R"("U64" "I16" "F4" "F6_E2M3" "F8_E4M3" "C64" null true [] {} )"
          R"("x":[{}], \u0000 \ud800 1.0 1e3)"),
      [](std::string& input, Mutation& mutation) {
        MutateHeader(input, 0, 8, mutation);
      }};
}

}  // namespace posenc::fuzz
