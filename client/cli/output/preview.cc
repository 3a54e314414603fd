#include "client/cli/output/preview.h"

#include <algorithm>

#include "absl/strings/str_format.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

constexpr int64_t kMaxLines = 12;
constexpr int64_t kMaxRealColumns = 8;
constexpr int64_t kMaxIntegerColumns = 24;

}  // namespace

absl::Status Preview::Begin(const v1::TensorInfo& info) {
  info_ = info;
  const absl::Span<const int64_t> shape = info.shape();
  total_columns_ = shape.back();
  total_lines_ = ElementCount(shape.first(shape.size() - 1));
  columns_ =
      std::min(total_columns_,
               IsFloat(info.dtype()) ? kMaxRealColumns : kMaxIntegerColumns);
  lines_ = columns_ == 0 ? 0 : std::min(total_lines_, kMaxLines);
  return absl::OkStatus();
}

absl::Status Preview::Append(ByteSpan bytes) {
  const int64_t size = DtypeSize(info_.dtype());
  const int64_t first = elements_seen_;
  elements_seen_ += bytes.size() / size;
  while (!full()) {
    const int64_t index =
        cells_.size() / columns_ * total_columns_ + cells_.size() % columns_;
    if (index >= elements_seen_) break;
    const double value =
        ElementAsDouble(info_.dtype(), &bytes[(index - first) * size]);
    cells_.push_back(
        absl::StrFormat("%.*f", IsFloat(info_.dtype()) ? 6 : 0, value));
  }
  return absl::OkStatus();
}

int64_t Preview::bytes_to_come() const {
  return (total_lines_ * total_columns_ - elements_seen_) *
         DtypeSize(info_.dtype());
}

std::string Preview::Label(int64_t line) const {
  std::vector<int64_t> index(info_.shape_size() - 1);
  for (int axis = index.size() - 1; axis >= 0; --axis) {
    index[axis] = line % info_.shape(axis);
    line /= info_.shape(axis);
  }
  return index.empty() ? "" : FormatShape(index);
}

std::string Preview::Text() const {
  size_t width = 0;
  for (const std::string& cell : cells_) width = std::max(width, cell.size());
  size_t label_width = 0;
  for (int64_t line = 0; line < lines_; ++line) {
    label_width = std::max(label_width, Label(line).size());
  }

  std::string text = FormatTensorInfo(info_) + "\n";
  for (int64_t line = 0; line < lines_; ++line) {
    absl::StrAppendFormat(&text, "%-*s", label_width, Label(line));
    for (int64_t column = 0; column < columns_; ++column) {
      absl::StrAppendFormat(&text, " %*s", width,
                            cells_[line * columns_ + column]);
    }
    text += columns_ < total_columns_ ? " ...\n" : "\n";
  }
  if (lines_ > 0 && lines_ < total_lines_) text += "...\n";
  return text;
}

}  // namespace posenc::cli
