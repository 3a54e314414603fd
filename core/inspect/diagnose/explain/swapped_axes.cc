#include "core/inspect/diagnose/explain/swapped_axes.h"

#include <cstdint>
#include <vector>

#include "absl/strings/str_cat.h"

namespace posenc::diagnose {

Finding TransposedFinding(const TableDumps& dumps) {
  return {v1::FINDING_CODE_AXES_SWAPPED,
          absl::StrCat("the table of the shape ", dumps.ShapeInWords(),
                       " is transposed, with positions along its last axis"),
          "transpose it, or if it was saved column by column, save it by rows",
          {v1::FINDING_CODE_SHAPE_MISMATCH}};
}

std::optional<DumpedTable> ReadByColumns(TableDumps dumps) {
  const DumpedTable plain = DumpedTable::Read(dumps, nullptr);
  if (plain.rotary || plain.period != plain.rows.count) return std::nullopt;
  const std::vector<int64_t> shape = dumps.values.shape();
  v1::TensorInfo& info = *dumps.values.dump.mutable_info();
  info.clear_shape();
  info.add_shape(plain.rows.width);
  info.add_shape(plain.rows.count);
  std::optional<DumpedTable> table = DumpedTable::ReadTransposed(dumps);
  if (table) table->rows.map->shape = shape;
  return table;
}

Finding ByColumnsFinding() {
  return {
      v1::FINDING_CODE_AXES_SWAPPED,
      "the values are stored column by column, but were read row by row",
      "save them by rows, or look for a reshape that should be a transpose"};
}

std::optional<Finding> FindSequenceFirst(const TableDumps& dumps) {
  const std::vector<int64_t> shape = dumps.values.shape();
  if (shape.size() != 3 || shape[0] < 2 || shape[1] < 2 || shape[2] < 2) {
    return std::nullopt;
  }
  const ByteSpan bytes = dumps.values.bytes;
  const int64_t rows = shape[0] * shape[1];
  const auto row = [&, size = bytes.size() / rows](int64_t number) {
    return bytes.subspan(number * size, size);
  };
  if (row(0) == row(shape[1])) return std::nullopt;
  for (int64_t number = 1; number < rows; ++number) {
    if (number % shape[1] > 0 && row(number) != row(number - 1)) {
      return std::nullopt;
    }
  }
  return Finding{
      v1::FINDING_CODE_AXES_SWAPPED,
      absl::StrCat("the rows of the shape ", dumps.ShapeInWords(),
                   " change along axis 0 and are all the same along axis 1"),
      "if axis 1 holds the tokens, swap the two, as with batch_first, and if "
      "it is the batch, give one sequence, such as table[:, 0]"};
}

}  // namespace posenc::diagnose
