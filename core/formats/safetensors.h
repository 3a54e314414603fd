#ifndef POSENC_CORE_FORMATS_SAFETENSORS_H_
#define POSENC_CORE_FORMATS_SAFETENSORS_H_

#include <map>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/formats/file_format.h"
#include "core/formats/safetensors_header.h"
#include "core/tensor/stream.h"

namespace posenc {

// An open safetensors file. Only the header is read and kept, so a checkpoint
// of any size opens quickly. Thread-safe, and every error names the file.
class SafetensorsFile {
 public:
  static absl::StatusOr<SafetensorsFile> Open(const std::string& path);
  static absl::StatusOr<SafetensorsFile> Open(InputFile input);

  // Every tensor, in the order of the data, readable or not.
  const std::vector<SafetensorsEntry>& entries() const {
    return header_.entries;
  }

  const std::map<std::string, std::string>& metadata() const {
    return header_.metadata;
  }

  // The file, and the offset in it from which the entries count their bytes.
  const File& file() const { return *input_.file; }
  int64_t data_offset() const { return header_.data_offset; }

  // The entry called `name`, or null.
  const SafetensorsEntry* Find(absl::string_view name) const;

  // A source that may outlive this object. Fails with kNotFound for an unknown
  // name, and with kInvalidArgument for a dtype that cannot be read.
  absl::StatusOr<std::unique_ptr<TensorSource>> OpenTensor(
      absl::string_view name) const;

  // The first few names and shapes, for a message.
  std::string ListTensors() const;

 private:
  SafetensorsFile(InputFile input, SafetensorsHeader header)
      : input_(std::move(input)), header_(std::move(header)) {}

  InputFile input_;
  SafetensorsHeader header_;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_SAFETENSORS_H_
