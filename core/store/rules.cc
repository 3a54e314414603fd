#include "core/store/rules.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr size_t kMaxNameLength = 128;

// The tightest bound that does not depend on a table's width or dtype.
constexpr int64_t kMaxRows = kMaxStoredBytes / 2;

int64_t RowsOf(const Manifest& manifest, v1::TensorRole role) {
  const auto found = manifest.tensors.find(role);
  return found == manifest.tensors.end() ? 0 : found->second.info.shape(0);
}

// The product of `lengths`, or 0 unless they and it are from 1 to kMaxRows.
int64_t CellsOf(absl::Span<const int64_t> lengths) {
  int64_t cells = 1;
  for (const int64_t length : lengths) {
    if (length < 1 || length > kMaxRows / cells) return 0;
    cells *= length;
  }
  return cells;
}

absl::Status CheckTensors(const Manifest& manifest) {
  if (manifest.tensors.empty()) {
    return InvalidArgument(
        "the version would hold no tensor; give a position, token or "
        "token_type tensor");
  }
  int64_t room = kMaxStoredBytes;
  for (const auto& [role, tensor] : manifest.tensors) {
    const v1::TensorInfo& info = tensor.info;
    const std::string subject = absl::StrCat(
        "the ", RoleName(role), " tensor is ", FormatTensorInfo(info));
    if (!IsFloat(info.dtype())) {
      return InvalidArgument(subject,
                             "; use float32, float16, bfloat16 or float64");
    }
    if (info.shape_size() != 2 || info.shape(0) < 1 || info.shape(1) < 1 ||
        info.shape(1) > kMaxWidth) {
      return InvalidArgument(subject,
                             "; use the shape [rows, dim], with at least one "
                             "row and a dim from 1 to ",
                             kMaxWidth);
    }
    const absl::StatusOr<int64_t> bytes = ByteSize(info);
    if (!bytes.ok() || *bytes > room) {
      return InvalidArgument(
          subject, ", which takes the version past the limit of ",
          FormatBytes(kMaxStoredBytes), "; use fewer rows or a narrower dtype");
    }
    room -= *bytes;
  }
  return absl::OkStatus();
}

// Fails unless 0 <= index < count. A `count` of 0 means that the tensor is not
// there yet, so any plausible index passes.
absl::Status CheckIndex(absl::string_view field, int64_t index, int64_t count,
                        absl::string_view things) {
  const int64_t end = count > 0 ? count : kMaxRows;
  if (index >= 0 && index < end) return absl::OkStatus();
  return InvalidArgument(
      "rules.", field, " is ", index,
      count > 0 ? absl::StrCat(", but the table has ", count, " ", things) : "",
      "; use a value from 0 to ", end - 1);
}

absl::Status CheckGrid(const v1::RowRules& rules, int64_t capacity) {
  if (rules.grid().empty()) return absl::OkStatus();
  const int64_t cells = CellsOf(rules.grid());
  if (rules.grid_size() != 2 || cells == 0) {
    return InvalidArgument("rules.grid is ", FormatShape(rules.grid()),
                           "; use [height, width], each at least 1");
  }
  if (capacity == 0 || capacity == rules.class_rows() + cells) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "rules.grid is ", FormatShape(rules.grid()), " after ",
      rules.class_rows(), " class rows, but the table has ", capacity,
      " positions; the class rows and the grid's cells must add up to that");
}

}  // namespace

absl::Status CheckTableName(absl::string_view field, const std::string& name) {
  const auto is_plain = [](char c) {
    return absl::ascii_islower(c) || absl::ascii_isdigit(c);
  };
  const auto is_allowed = [&](char c) {
    return is_plain(c) || c == '.' || c == '_' || c == '-';
  };
  if (!name.empty() && name.size() <= kMaxNameLength &&
      is_plain(name.front()) && is_plain(name.back()) &&
      std::all_of(name.begin(), name.end(), is_allowed)) {
    return absl::OkStatus();
  }
  return InvalidArgument(field, " is ", Quote(name), "; use up to ",
                         kMaxNameLength,
                         " lower-case letters, digits, \".\", \"_\" and \"-\", "
                         "with a letter or digit first and last");
}

absl::Status CheckContents(const Manifest& manifest) {
  POSENC_RETURN_IF_ERROR(CheckTensors(manifest));
  const v1::RowRules& rules = manifest.rules;
  const int64_t rows = RowsOf(manifest, v1::TENSOR_ROLE_POSITION);
  POSENC_RETURN_IF_ERROR(CheckIndex("offset", rules.offset(), rows, "rows"));
  POSENC_RETURN_IF_ERROR(
      CheckIndex("padding_row", rules.padding_row(), rows, "rows"));
  POSENC_RETURN_IF_ERROR(CheckIndex("class_rows", rules.class_rows(),
                                    Capacity(manifest), "positions"));
  POSENC_RETURN_IF_ERROR(
      CheckIndex("padding_token_id", rules.padding_token_id(),
                 RowsOf(manifest, v1::TENSOR_ROLE_TOKEN), "tokens"));
  if (rules.has_padding_token_id() && !rules.has_padding_row()) {
    return InvalidArgument(
        "rules.padding_token_id is set; also set padding_row, the row that "
        "padding reads");
  }
  if (!(std::abs(rules.token_scale()) <= std::numeric_limits<float>::max())) {
    return InvalidArgument("rules.token_scale is ",
                           FormatReal(rules.token_scale()),
                           "; use a finite number within float32's range");
  }
  return CheckGrid(rules, Capacity(manifest));
}

int64_t Capacity(const Manifest& manifest) {
  const int64_t rows = RowsOf(manifest, v1::TENSOR_ROLE_POSITION);
  return rows == 0 ? 0 : rows - manifest.rules.offset();
}

absl::StatusOr<Resampling> NormalizeResampling(const Manifest& manifest,
                                               v1::Resampling& request) {
  const v1::RowRules& rules = manifest.rules;
  std::vector<int64_t> from(rules.grid().begin(), rules.grid().end());
  const bool is_grid = !from.empty();
  if (!is_grid) from = {Capacity(manifest) - rules.class_rows()};

  const std::vector<int64_t> to(request.shape().begin(), request.shape().end());
  if (to.size() != from.size()) {
    return InvalidArgument(
        "resampling.shape is ", FormatShape(to), ", but the table is a ",
        is_grid ? "grid of " : "sequence of ", absl::StrJoin(from, "x"),
        is_grid ? "; give a height and a width"
                : ", not a grid; give a length instead");
  }
  if (CellsOf(to) == 0) {
    return InvalidArgument("resampling.shape is ", FormatShape(to),
                           "; ask for 1 to ", kMaxRows, " rows");
  }
  if (request.filter() == v1::RESAMPLING_FILTER_UNSPECIFIED) {
    request.set_filter(is_grid ? v1::RESAMPLING_FILTER_BICUBIC
                               : v1::RESAMPLING_FILTER_LINEAR);
  }
  return Resampling{.from = from,
                    .to = to,
                    .kept_rows = rules.offset() + rules.class_rows(),
                    .cubic = request.filter() == v1::RESAMPLING_FILTER_BICUBIC,
                    .align_corners = request.align_corners(),
                    .antialias = request.antialias()};
}

std::string DescribeResampling(const v1::Resampling& request) {
  return absl::StrCat(
      absl::StrJoin(request.shape(), "x"), " by ",
      request.antialias() ? "antialiased " : "",
      request.filter() == v1::RESAMPLING_FILTER_BICUBIC ? "bicubic" : "linear",
      " interpolation", request.align_corners() ? " with aligned corners" : "");
}

}  // namespace posenc
