#include "core/encodings/positions.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

constexpr absl::string_view kWithinLimit =
    "; use positions from -2^53 to 2^53 (9007199254740992)";

absl::Status NoSuchRow(absl::string_view subject, double position,
                       const PositionDomain& domain) {
  return absl::OutOfRangeError(
      absl::StrCat(subject, ", but the table has ", *domain.length,
                   " rows; use positions from 0 to ", *domain.length - 1,
                   position < 0 ? "" : domain.other_fixes));
}

}  // namespace

absl::Status PositionDomain::CheckAxes(absl::string_view field,
                                       int64_t given_axes) const {
  if (given_axes == 1 ? takes_single_numbers : given_axes == axes) {
    return absl::OkStatus();
  }
  return InvalidArgument(field, " has ", given_axes,
                         given_axes == 1 ? " coordinate" : " coordinates",
                         " for each position, but this spec takes ", axes,
                         "; give ", axes, " for each",
                         given_axes == 1 ? ", or the shape of a grid" : "");
}

absl::Status PositionDomain::CheckRange(absl::string_view field, int64_t start,
                                        int64_t count) const {
  POSENC_RETURN_IF_ERROR(CheckAxes(field, 1));
  if (count < 0) {
    return InvalidArgument(field, " has the length ", count,
                           "; use a length of 0 or more");
  }
  if (start < -kMaxPosition || start > kMaxPosition ||
      count - 1 > kMaxPosition - start) {
    return InvalidArgument(field, " starts at ", start, " and has the length ",
                           count, kWithinLimit);
  }
  if (count > 0 && (start < lowest() || start + count - 1 > highest())) {
    return NoSuchRow(absl::StrCat(field, " needs position ",
                                  start < lowest() ? start : start + count - 1),
                     start, *this);
  }
  return absl::OkStatus();
}

int64_t PositionDomain::Kept(int64_t start, int64_t count) const {
  if (!truncates || start < 0) return count;
  return std::min(count, std::max<int64_t>(*length - start, 0));
}

absl::StatusOr<PositionList> PositionDomain::ReadList(
    absl::string_view field, v1::Dtype dtype, ByteSpan coordinates,
    int given_axes, int64_t first_index) const {
  POSENC_RETURN_IF_ERROR(CheckAxes(field, given_axes));
  PositionList list = {.axes = given_axes};
  list.coordinates.resize(coordinates.size() / sizeof(double));
  if (list.coordinates.size() % given_axes != 0) {
    return InvalidArgument(field, " has ", list.coordinates.size(),
                           " values; give a multiple of its ", given_axes,
                           " axes");
  }
  for (size_t i = 0; i < list.coordinates.size(); ++i) {
    const auto entry_is = [&](const auto& text) {
      return absl::StrCat(field, "[", first_index + i, "] is ", text);
    };
    double& value = list.coordinates[i];
    std::memcpy(&value, &coordinates[i * sizeof(double)], sizeof(double));
    if (dtype == v1::DTYPE_INT64) {
      const auto integer = std::bit_cast<int64_t>(value);
      // Checked before the conversion, which would round 2^53 + 1 into range.
      if (integer < -kMaxPosition || integer > kMaxPosition) {
        return InvalidArgument(entry_is(integer), kWithinLimit);
      }
      value = static_cast<double>(integer);
    } else if (!(std::abs(value) <= kMaxPosition)) {
      return InvalidArgument(entry_is(FormatReal(value)), kWithinLimit);
    }
    if (given_axes > 1) continue;
    if (integers_only && value != std::floor(value)) {
      return InvalidArgument(entry_is(FormatReal(value)),
                             "; this spec has rows only at integers");
    }
    if (value < lowest() || value > highest()) {
      return NoSuchRow(entry_is(FormatReal(value)), value, *this);
    }
  }
  return list;
}

absl::StatusOr<RequestedPositions> RequestedPositions::Create(
    absl::string_view field, const v1::Positions& positions,
    const PositionDomain& domain) {
  RequestedPositions result;
  const auto read =
      [&](absl::string_view kind, v1::Dtype dtype,
          const auto& list) -> absl::StatusOr<RequestedPositions> {
    POSENC_ASSIGN_OR_RETURN(
        result.list_, domain.ReadList(absl::StrCat(field, kind), dtype,
                                      AsBytes(list.values()),
                                      list.axes() == 0 ? 1 : list.axes()));
    result.size_ = result.list_.size();
    return std::move(result);
  };
  if (positions.has_integers()) {
    return read(".integers", v1::DTYPE_INT64, positions.integers());
  }
  if (positions.has_reals()) {
    return read(".reals", v1::DTYPE_FLOAT64, positions.reals());
  }
  if (!positions.has_range() && !domain.length.has_value()) {
    return InvalidArgument(
        field,
        " is not set, and this table has no end; give a range or a list");
  }
  result.range_start_ = positions.range().start();
  const int64_t asked =
      positions.has_range() ? positions.range().length() : *domain.length;
  result.size_ = domain.Kept(*result.range_start_, asked);
  result.dropped_ = asked - result.size_;
  POSENC_RETURN_IF_ERROR(domain.CheckRange(absl::StrCat(field, ".range"),
                                           *result.range_start_, result.size_));
  return result;
}

void RequestedPositions::AppendTo(PositionList& list, int64_t index) const {
  if (range_start_.has_value()) {
    list.coordinates.push_back(static_cast<double>(*range_start_ + index));
    return;
  }
  const auto first = list_.coordinates.begin() + index * list_.axes;
  list.coordinates.insert(list.coordinates.end(), first, first + list_.axes);
}

}  // namespace posenc
