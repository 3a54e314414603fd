// The options for reading a tensor from a file, and the result.

#ifndef POSENC_CORE_FORMATS_INPUT_TENSOR_H_
#define POSENC_CORE_FORMATS_INPUT_TENSOR_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/tensor/stream.h"

namespace posenc {

// What a file may not say about itself. Raw bytes need `shape` and `dtype`.
struct ReadOptions {
  // Any shape with the file's number of values. One length may be -1, which
  // stands for the rest.
  std::optional<std::vector<int64_t>> shape;

  // The dtype of raw bytes, or the one that a CSV is rounded to. Any other file
  // must have this dtype.
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;

  // Defaults for `shape` and `dtype` that apply only to raw bytes.
  std::optional<std::vector<int64_t>> shape_if_raw;
  v1::Dtype dtype_if_raw = v1::DTYPE_UNSPECIFIED;

  // Whether a CSV's first line of numbers is a header, and whether its first
  // column labels the rows. If unset, the content decides.
  std::optional<bool> csv_header;
  std::optional<bool> csv_index;

  // For ids, masks and positions: a CSV of one row or one column has one axis,
  // and it is int64 if every value is whole, or else float64. Otherwise a CSV
  // is [rows, columns], of float32 or float64.
  bool csv_is_list = false;
};

// How far printing may have moved a CSV's values from those that were saved:
// each by at most `absolute + relative * |value|`, on top of the rounding of
// the tensor's dtype. All three are 0 if the text gives the values back.
struct PrintedPrecision {
  double absolute = 0;
  double relative = 0;

  // One bound for every value of the file.
  double max_error = 0;

  // The same as a Dump of diagnosis.proto takes it: a value may be off by the
  // coarser of these roundings. Neither is set if the values are as saved.
  std::optional<int32_t> decimal_places;
  std::optional<int32_t> significant_digits;

  // No value has a digit after the point, so it may have been printed with
  // %.0f.
  bool whole_numbers = false;

  // "4 decimals", "6 significant digits" or "every digit of a float32".
  std::string description;
};

struct InputTensor {
  std::unique_ptr<TensorSource> source;

  // Empty unless the format names its tensors.
  std::string name;

  // Set for a CSV only. If its values were float16 or bfloat16, `source` gives
  // those values again, widened to float32.
  std::optional<PrintedPrecision> precision;

  // What the reader had to guess, as sentences for the user.
  std::vector<std::string> notes;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_INPUT_TENSOR_H_
