#ifndef POSENC_CORE_TENSOR_TOKEN_LAYOUT_H_
#define POSENC_CORE_TENSOR_TOKEN_LAYOUT_H_

#include <cstdint>
#include <optional>

#include "absl/status/statusor.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Tells which token each row of a tensor of embeddings belongs to. A row is one
// vector along the last axis. Of the others, one is the sequence, the first of
// the rest is the batch, and a third, such as heads, repeats the same tokens.
class TokenLayout {
 public:
  // `seq_axis` may count from the end, and is -2 if absent. Errors call the
  // tensor "input".
  static absl::StatusOr<TokenLayout> Create(const v1::TensorInfo& input,
                                            std::optional<int> seq_axis);

  int64_t rows() const { return rows_; }
  int64_t width() const { return width_; }
  int64_t batch_size() const { return batch_.length; }
  int64_t seq_length() const { return seq_.length; }
  bool batch_first() const { return batch_first_; }

  int64_t SequenceOf(int64_t row) const { return batch_.IndexOf(row); }
  int64_t StepOf(int64_t row) const { return seq_.IndexOf(row); }

  // The row's index in a [batch, seq] array, or if the sequence axis comes
  // first, in a [seq, batch] one.
  int64_t TokenOf(int64_t row) const {
    return batch_first_ ? SequenceOf(row) * seq_length() + StepOf(row)
                        : StepOf(row) * batch_size() + SequenceOf(row);
  }

 private:
  struct Axis {
    int64_t IndexOf(int64_t row) const { return row / stride % length; }

    int64_t length = 1;
    int64_t stride = 1;  // In rows.
  };

  int64_t rows_ = 0;
  int64_t width_ = 0;
  Axis batch_;
  Axis seq_;
  bool batch_first_ = true;
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_TOKEN_LAYOUT_H_
