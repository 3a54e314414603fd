#ifndef POSENC_CORE_TENSOR_TOKEN_LAYOUT_H_
#define POSENC_CORE_TENSOR_TOKEN_LAYOUT_H_

#include <algorithm>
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
  int64_t rows_per_step() const { return seq_.stride; }
  int seq_axis() const { return seq_axis_; }  // Counted from the start.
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
  friend class Truncation;

  struct Axis {
    int64_t IndexOf(int64_t row) const { return row / stride % length; }

    int64_t length = 1;
    int64_t stride = 1;  // In rows.
  };

  int64_t rows_ = 0;
  int64_t width_ = 0;
  Axis batch_;
  Axis seq_;
  int seq_axis_ = 0;
  bool batch_first_ = true;
};

// Which rows are left when every sequence is cut to its first tokens, and how
// the result numbers them.
class Truncation {
 public:
  Truncation(const TokenLayout& layout, int64_t kept_tokens);

  int64_t result_rows() const { return ResultRowOf(rows_); }

  // How many rows are kept before `row`.
  int64_t ResultRowOf(int64_t row) const {
    return row / period_ * kept_ + std::min(row % period_, kept_);
  }

  // The row of the input from which a result resumes.
  int64_t InputRowOf(int64_t result_row) const {
    return kept_ == 0 ? 0 : result_row / kept_ * period_ + result_row % kept_;
  }

  // The first kept row from `row` on, or else the number of rows.
  int64_t NextKept(int64_t row) const {
    return kept_ == 0 ? rows_ : InputRowOf(ResultRowOf(row));
  }

  // How many rows are kept, one after another, from the kept `row` on.
  int64_t RunFrom(int64_t row) const { return kept_ - row % period_; }

 private:
  // Of each `period_` rows, the first `kept_` are kept.
  int64_t rows_;
  int64_t period_;
  int64_t kept_;
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_TOKEN_LAYOUT_H_
