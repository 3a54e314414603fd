// Tables whose values may be right, but lie along the wrong axes.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_SWAPPED_AXES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_SWAPPED_AXES_H_

#include <optional>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/read/dump.h"

namespace posenc::diagnose {

Finding TransposedFinding(const TableDumps& dumps);

// A plain matrix as if it had been saved column by column under its own shape.
// Nothing for any other shape.
std::optional<DumpedTable> ReadByColumns(TableDumps dumps);
Finding ByColumnsFinding();

// A finding for three axes whose rows change along the first, and are mere
// copies along the second.
std::optional<Finding> FindSequenceFirst(const TableDumps& dumps);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_SWAPPED_AXES_H_
