// Sentences for rows that are right in themselves, and in the wrong place.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_POSITION_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_POSITION_FINDINGS_H_

#include <cstdint>
#include <vector>

#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/precision.h"

namespace posenc::diagnose {

// Whether two neighbours that should differ hold the same values.
bool AnyNeighboursMerge(const Sample& sample, const Placement& placement);

// Every row is that of its position + `shift`.
Finding ShiftFinding(const Point& shift, const Placement& placement);

// Positions were rounded to `format`.
Finding CollisionFinding(Format format, const Placement& placement);

// A row, where it should be, and where it is.
struct FoundId {
  int64_t row;
  Point given;
  Point found;
};

// Says what pattern, if any, the ids of a sample have.
Finding IdsFinding(const std::vector<FoundId>& ids, const Placement& placement);

// "5", or "(0, 2)" for two axes.
std::string ShowPosition(const Point& position, int axes);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_POSITION_FINDINGS_H_
