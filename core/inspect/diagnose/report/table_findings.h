// Findings and notes about a table's shape and precision.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_TABLE_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_TABLE_FINDINGS_H_

#include <cstdint>
#include <optional>
#include <string>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/read/dump.h"

namespace posenc::diagnose {

// The number of rows is not `wanted`. `what` leads up to that number, as in
// "the grid has".
Finding CountFinding(const DumpedTable& table, int64_t wanted,
                     const std::string& what);

// The rows are `width` wide, and the spec's are not.
Finding WidthFinding(const TableDumps& dumps, const Reference& reference,
                     int width);

// Reports the precision of the values, and adds a note if it is narrower than
// their dtype.
void NotePrecision(const TableDumps& dumps, const DumpedTable& table,
                   Outcome& outcome);

// Writes the summary and the notes for a table that has no finding.
void SummarizeMatch(const DumpedTable& table,
                    const std::optional<Formula>& formula,
                    const RowPositions& positions, Outcome& outcome);

// Whether every row is at position 0, where all frequencies give the same row.
bool AreAllAtZero(const Formula& formula, const RowPositions& positions,
                  const Sample& sample);

// A finding if `positions` go past the end of a finite table.
std::optional<Finding> FindOverrun(const Reference& reference,
                                   const RowPositions& positions);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_TABLE_FINDINGS_H_
