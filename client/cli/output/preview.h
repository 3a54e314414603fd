#ifndef POSENC_CLIENT_CLI_OUTPUT_PREVIEW_H_
#define POSENC_CLIENT_CLI_OUTPUT_PREVIEW_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/tensor/stream.h"

namespace posenc::cli {

// Keeps the top left corner of a tensor, to print.
class Preview : public TensorSink {
 public:
  absl::Status Begin(const v1::TensorInfo& info) override;
  absl::Status Append(ByteSpan bytes) override;

  bool full() const {
    return static_cast<int64_t>(cells_.size()) == lines_ * columns_;
  }
  int64_t bytes_to_come() const;

  // The dtype and shape, and a line for each of the first few vectors.
  std::string Text() const;

 private:
  std::string Label(int64_t line) const;

  v1::TensorInfo info_;
  int64_t total_lines_ = 0;
  int64_t total_columns_ = 0;
  int64_t columns_ = 0;  // Those that are shown.
  int64_t lines_ = 0;
  std::vector<std::string> cells_;
  int64_t elements_seen_ = 0;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_PREVIEW_H_
