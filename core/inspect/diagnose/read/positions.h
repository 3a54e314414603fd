// Reads the positions of a request, and assigns them to the rows of a table.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_POSITIONS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_POSITIONS_H_

#include <optional>

#include "absl/status/statusor.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/question.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::diagnose {

// From the header, which must outlive the result. They are checked against the
// spec of `question`, if it has one.
absl::StatusOr<GivenPositions> ReadPositions(const v1::DiagnoseHeader& header,
                                             const Question& question);

// The same from a dump.
absl::StatusOr<GivenPositions> ReadPositions(const DumpView& view,
                                             const Question& question);

// The position of each row, or nothing if their number does not fit. Unless the
// rows are the cells of one grid, each entry of a batch has the same ones.
std::optional<RowPositions> PlaceRows(const DumpedTable& table,
                                      const GivenPositions& given,
                                      bool one_grid);

// Marks the last axes of the rows' tensor as heads, queries and keys.
void NameQueriesAndKeys(Rows& rows);

// T5's buckets are usually a matrix of queries by keys.
RowPositions KeyMinusQuery(const DumpedTable& table);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_POSITIONS_H_
