// Findings about rows that are correct, but for other positions.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_POSITION_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_POSITION_FINDINGS_H_

#include <cstdint>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// Whether two neighbours that should differ hold the same values.
bool AnyNeighboursMerge(const Sample& sample, const RowPositions& placement);

// Every row is that of its position + `shift`.
Finding ShiftFinding(const Point& shift, const RowPositions& placement);

// Positions were rounded to `format`.
Finding CollisionFinding(Format format, const RowPositions& placement);

// A row, where it should be, and where it is.
struct FoundId {
  int64_t row;
  Point given;
  Point found;
};

// Says what pattern, if any, the ids of a sample have.
Finding IdsFinding(const std::vector<FoundId>& ids,
                   const RowPositions& placement);

// "5", or "(0, 2)" for two axes.
std::string ShowPosition(const Point& position, int axes);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_POSITION_FINDINGS_H_
