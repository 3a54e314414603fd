#include "core/inspect/diagnose/read/token_positions.h"

#include "absl/strings/str_cat.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

// In rows.
int64_t StrideOf(const std::vector<int64_t>& shape, int axis) {
  return ElementCount(absl::MakeSpan(shape).subspan(axis + 1)) / shape.back();
}

Finding WrongAxisFinding(const std::vector<int64_t>& shape, int axis,
                         int seq_axis) {
  Finding finding = {
      v1::FINDING_CODE_AXES_SWAPPED,
      absl::StrCat("positions run along axis ", axis, " of ",
                   FormatShape(shape), " and not along axis ", seq_axis,
                   ", so all the tokens of a sequence get the same position"),
      absl::StrCat("give the encoder its axes in the order that it expects, as "
                   "with batch_first, or if tokens do follow axis ",
                   axis, ", set the sequence axis to that"),
      {},
      {{"axis", axis}}};
  if (shape[axis] == 1) finding.equivalents = {v1::FINDING_CODE_CONSTANT_ROWS};
  return finding;
}

}  // namespace

std::optional<RowContext> PlaceTokens(const std::vector<int64_t>& shape,
                                      const TokenLayout& layout,
                                      const RowPositions& given) {
  const bool shared = given.count == 0 || given.count == layout.seq_length();
  if (!shared && given.count != layout.batch_size() * layout.seq_length()) {
    return std::nullopt;
  }
  RowContext context = {{layout.rows(), given.axes, [=](int64_t row) {
                           return given.at(shared ? layout.StepOf(row)
                                                  : layout.TokenOf(row));
                         }}};
  for (int axis = 0; axis + 1 < std::ssize(shape) && given.axes == 1; ++axis) {
    if (axis == layout.seq_axis() || layout.seq_length() == 1) continue;
    const double start = shared ? given.at(0)[0] : 0;
    context.position_mistakes.push_back(
        {IndexAlong(shape, axis).Moved([start](const Point& index) {
           return Point{start + index[0]};
         }),
         WrongAxisFinding(shape, axis, layout.seq_axis())});
  }
  return context;
}

RowContext MovesBetween(const RowPositions& from, const RowPositions& to) {
  // Each row at `new_sign` x its new position + `old_sign` x its old one.
  const auto sum = [&](int new_sign, int old_sign) {
    return RowPositions{to.count, to.axes, [=](int64_t row) {
                          Point position = to.at(row);
                          const Point old = from.at(row);
                          for (int axis = 0; axis < to.axes; ++axis) {
                            position[axis] = new_sign * position[axis] +
                                             old_sign * old[axis];
                          }
                          return position;
                        }};
  };
  const std::string fix =
      "rotate each key by its new position minus its old one";
  return {sum(1, -1),
          {{sum(1, 0),
            {v1::FINDING_CODE_APPLIED_TWICE,
             "the keys were rotated by their new positions on top of the old "
             "rotation",
             fix}},
           {sum(-1, 1),
            {v1::FINDING_CODE_WRONG_POSITION_IDS,
             "the keys were moved in the wrong direction",
             fix,
             {v1::FINDING_CODE_WRONG_FREQUENCIES}}},
           {sum(0, -1),
            {v1::FINDING_CODE_NOT_APPLIED,
             "the old rotation was undone, but the new one was not applied",
             fix}}}};
}

RowPositions IndexAlong(const std::vector<int64_t>& shape, int axis) {
  return {ElementCount(shape) / shape.back(), 1,
          [stride = StrideOf(shape, axis), length = shape[axis]](int64_t row) {
            const int64_t index = row / stride % length;
            return Point{static_cast<double>(index)};
          }};
}

Rows RowsAlong(const Rows& rows, const std::vector<int64_t>& shape, int axis) {
  return {shape[axis], rows.width,
          [rows, stride = StrideOf(shape, axis)](int64_t index, Row& row) {
            rows.Read(index * stride, row);
          }};
}

}  // namespace posenc::diagnose
