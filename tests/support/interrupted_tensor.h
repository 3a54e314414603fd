#ifndef POSENC_TESTS_SUPPORT_INTERRUPTED_TENSOR_H_
#define POSENC_TESTS_SUPPORT_INTERRUPTED_TENSOR_H_

#include <functional>
#include <utility>

#include "core/tensor/tensor.h"

namespace posenc {

// Collects a tensor, and calls a function once its first rows have come.
class InterruptedTensor : public Tensor {
 public:
  explicit InterruptedTensor(std::function<void()> interrupt)
      : interrupt_(std::move(interrupt)) {}

  absl::Status AppendScattered(const ScatteredBytes& bytes) override {
    if (interrupt_) std::exchange(interrupt_, nullptr)();
    return Tensor::AppendScattered(bytes);
  }

 private:
  std::function<void()> interrupt_;
};

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_INTERRUPTED_TENSOR_H_
