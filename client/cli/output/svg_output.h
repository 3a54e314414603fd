#ifndef POSENC_CLIENT_CLI_OUTPUT_SVG_OUTPUT_H_
#define POSENC_CLIENT_CLI_OUTPUT_SVG_OUTPUT_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/formats/io/atomic_file.h"

namespace posenc::cli {

// The file that a figure goes to. It appears whole or not at all.
class SvgOutput {
 public:
  // Fails now, before the work, unless `path` is a writable .svg file.
  static absl::StatusOr<SvgOutput> Open(const std::string& path);

  absl::Status Write(const std::string& svg);

 private:
  explicit SvgOutput(std::unique_ptr<AtomicFile> file)
      : file_(std::move(file)) {}

  std::unique_ptr<AtomicFile> file_;
};

// The name that a figure shows for the file at `path`, or for one tensor in it.
std::string FigureName(const std::string& path, const std::string& tensor_name);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_SVG_OUTPUT_H_
