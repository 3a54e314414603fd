#include "core/formats/csv/writer.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <cstring>
#include <limits>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// Writers into [first, last), which is long enough. Each returns its end.

char* WriteFloat32(float value, char* first, char* last) {
  char* const end = std::to_chars(first, last, value).ptr;
  // NumPy parses a float32 by way of a double. That rounds twice, which turns
  // the shortest text of 7.038531e-26 into its neighbour.
  double parsed = 0;
  std::from_chars(first, end, parsed);
  if (static_cast<float>(parsed) == value) return end;
  return std::to_chars(first, last, value, std::chars_format::general,
                       std::numeric_limits<float>::max_digits10)
      .ptr;
}

char* WriteElement(v1::Dtype dtype, const std::byte* element, char* first,
                   char* last) {
  if (dtype == v1::DTYPE_INT64) {
    int64_t value = 0;
    std::memcpy(&value, element, sizeof(value));
    return std::to_chars(first, last, value).ptr;
  }
  const double value = ElementAsDouble(dtype, element);
  if (std::isnan(value)) return std::copy_n("nan", 3, first);
  switch (dtype) {
    case v1::DTYPE_INT32:
      return std::to_chars(first, last, static_cast<int32_t>(value)).ptr;
    case v1::DTYPE_FLOAT64:
      return std::to_chars(first, last, value).ptr;
    default:
      return WriteFloat32(static_cast<float>(value), first, last);
  }
}

}  // namespace

CsvEncoder::CsvEncoder(const v1::TensorInfo& info, int line_axes)
    : dtype_(info.dtype()),
      columns_(ElementCount(
          absl::MakeConstSpan(info.shape())
              .last(std::clamp(line_axes, 0, info.shape_size())))) {}

std::string CsvEncoder::Encode(ByteSpan bytes) {
  const int64_t element_size = DtypeSize(dtype_);
  std::string text;
  std::array<char, 32> digits;
  for (; !bytes.empty(); bytes.remove_prefix(element_size)) {
    text.append(digits.data(), WriteElement(dtype_, bytes.data(), digits.data(),
                                            digits.data() + digits.size()));
    if (++column_ == columns_) column_ = 0;
    text += column_ == 0 ? '\n' : ',';
  }
  return text;
}

}  // namespace posenc
