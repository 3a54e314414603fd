#include "core/inspect/diagnose/read/positions.h"

#include <algorithm>
#include <cstdint>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/inspect/diagnose/read/header_checks.h"
#include "core/tensor/dtype.h"

namespace posenc::diagnose {
namespace {

// What positions must lie in. Without a spec, any number of axes will do.
absl::StatusOr<PositionDomain> DomainFor(const Question& question,
                                         int64_t axes) {
  if (question.reference) {
    return question.reference->checked().signature().domain;
  }
  if (axes < 1 || axes > std::ssize(Point{})) {
    return InvalidArgument("positions has ", axes, " axes; use from 1 to ",
                           Point{}.size());
  }
  return PositionDomain{.axes = static_cast<int>(axes)};
}

}  // namespace

absl::StatusOr<GivenPositions> ReadPositions(const v1::DiagnoseHeader& header,
                                             const Question& question) {
  const v1::Positions& positions = header.positions();
  const int axes =
      std::max(1, positions.integers().axes() | positions.reals().axes());
  POSENC_ASSIGN_OR_RETURN(PositionDomain domain, DomainFor(question, axes));
  if (!positions.has_integers() && !positions.has_reals()) {
    const v1::PositionRange& range = positions.range();
    if (FindDump(header, v1::DUMP_ROLE_POSITIONS) < 0) {
      POSENC_RETURN_IF_ERROR(domain.CheckRange("positions", range.start(), 1));
    }
    // Rows past the end of a table are a finding, not an error.
    POSENC_RETURN_IF_ERROR(PositionDomain().CheckRange(
        "positions", range.start(), range.length() == 0 ? 1 : range.length()));
    return GivenPositions{{range.length(), 1,
                           [start = range.start()](int64_t row) {
                             return Point{static_cast<double>(
                                 std::min(start + row, kMaxPosition))};
                           }},
                          positions.has_range()};
  }
  POSENC_ASSIGN_OR_RETURN(
      const RequestedPositions checked,
      RequestedPositions::Create("positions", positions, domain));
  if (checked.size() == 0) {
    return InvalidArgument("positions is an empty list; give one for each row");
  }
  return GivenPositions{
      {checked.size(), axes,
       [&positions, axes](int64_t row) {
         Point point = {};
         for (int axis = 0; axis < axes; ++axis) {
           point[axis] = positions.has_reals()
                             ? positions.reals().values(row * axes + axis)
                             : positions.integers().values(row * axes + axis);
         }
         return point;
       }},
      true};
}

absl::StatusOr<GivenPositions> ReadPositions(const DumpView& view,
                                             const Question& question) {
  const v1::TensorInfo& info = view.dump.info();
  const char* const name = view.dump.role() == v1::DUMP_ROLE_POSITIONS
                               ? "positions"
                               : "from_positions";
  const int axes = info.shape_size() == 2 ? info.shape(1) : 1;
  POSENC_ASSIGN_OR_RETURN(const PositionDomain domain,
                          DomainFor(question, axes));
  const size_t piece = axes * kChunkBytes;
  for (size_t at = 0; at < view.bytes.size(); at += piece) {
    POSENC_RETURN_IF_ERROR(domain
                               .ReadList(name, info.dtype(),
                                         view.bytes.subspan(at, piece), axes,
                                         at / sizeof(double))
                               .status());
  }
  return GivenPositions{
      {info.shape(0), axes,
       [bytes = view.bytes, dtype = info.dtype(), axes](int64_t row) {
         Point point = {};
         for (int axis = 0; axis < axes; ++axis) {
           point[axis] = ElementAsDouble(
               dtype, &bytes[(row * axes + axis) * sizeof(double)]);
         }
         return point;
       }},
      true};
}

std::optional<RowPositions> PlaceRows(const DumpedTable& table,
                                      const GivenPositions& given,
                                      bool one_grid) {
  const RowPositions& own = given.placement;
  const int64_t rows = table.rows.count;
  const int64_t period = own.count > 0 ? own.count
                         : one_grid    ? rows
                                       : table.period;
  if (period != rows && period != table.period) return std::nullopt;
  if (period == rows) return RowPositions{rows, own.axes, own.at};
  return RowPositions{rows, own.axes, [at = own.at, period](int64_t row) {
                        return at(row % period);
                      }};
}

void NameQueriesAndKeys(Rows& rows) {
  std::vector<AxisKind>& kinds = rows.map->kinds;
  kinds.assign(rows.map->shape.size(), AxisKind::kBatch);
  if (kinds.size() < 2) return kinds.clear();
  kinds.back() = AxisKind::kKey;
  kinds.end()[-2] = AxisKind::kQuery;
  if (kinds.size() > 2) kinds.end()[-3] = AxisKind::kHead;
}

RowPositions KeyMinusQuery(const DumpedTable& table) {
  return {table.rows.count, 1, [keys = table.period](int64_t row) {
            const int64_t query = row / keys;
            return Point{static_cast<double>(row % keys - query)};
          }};
}

}  // namespace posenc::diagnose
