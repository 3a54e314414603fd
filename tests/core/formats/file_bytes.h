// Builds the bytes of test files, with no help from the code under test.

#ifndef POSENC_TESTS_CORE_FORMATS_FILE_BYTES_H_
#define POSENC_TESTS_CORE_FORMATS_FILE_BYTES_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"
#include "core/tensor/tensor.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace posenc {

template <typename T>
std::string Raw(const std::vector<T>& values) {
  return std::string{AsText(AsBytes(values))};
}

inline std::string NpyBytes(const std::string& dict,
                            const std::string& data = "", char version = 1) {
  const std::string length = Raw<size_t>({dict.size()});
  return std::string("\x93NUMPY") + version + '\0' +
         length.substr(0, version == 1 ? 2 : 4) + dict + data;
}

inline std::string NpyDict(const std::string& descr, const std::string& shape,
                           const std::string& fortran_order = "False") {
  return "{'descr': '" + descr + "', 'fortran_order': " + fortran_order +
         ", 'shape': " + shape + ", }\n";
}

inline std::string SafetensorsBytes(const std::string& json,
                                    const std::string& data = "") {
  return Raw<uint64_t>({json.size()}) + json + data;
}

// Reads `content` as a file called "input".
inline absl::StatusOr<Tensor> ReadAsFile(const std::string& content,
                                         const std::string& tensor_name = "") {
  const TempDir dir;
  auto source = OpenTensorFile(dir.Write("input", content), tensor_name);
  if (!source.ok()) return source.status();
  return Tensor::ReadFrom(**source);
}

}  // namespace posenc

#endif  // POSENC_TESTS_CORE_FORMATS_FILE_BYTES_H_
