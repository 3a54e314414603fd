#ifndef POSENC_CLIENT_CLI_COMMANDS_TENSOR_SLICE_H_
#define POSENC_CLIENT_CLI_COMMANDS_TENSOR_SLICE_H_

#include <cstdint>
#include <memory>
#include <utility>

#include "absl/status/status.h"
#include "core/tensor/stream.h"

namespace posenc::cli {

// A consecutive part of a tensor. It starts as the whole.
class TensorSlice : public TensorSource {
 public:
  explicit TensorSlice(std::unique_ptr<TensorSource> whole)
      : whole_(std::move(whole)), info_(whole_->info()) {}

  // Keeps `count` entries of the first axis, from `first` on. They must exist.
  void Narrow(int64_t first, int64_t count);

  // Keeps one entry of the first axis, which must exist, and drops the axis.
  void Select(int64_t index);

  const v1::TensorInfo& info() const override { return info_; }
  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    return whole_->Read(offset_ + offset, out);
  }

 private:
  std::unique_ptr<TensorSource> whole_;
  v1::TensorInfo info_;
  int64_t offset_ = 0;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_COMMANDS_TENSOR_SLICE_H_
