// The check of one table that comes without a spec.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_IDENTIFY_TABLE_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_IDENTIFY_TABLE_H_

#include <functional>
#include <optional>

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

using TakeTableSpec =
    std::function<void(std::optional<IdentifiedSpec>, Outcome)>;

// Finds which encoding the table or its transpose is. If it is none, the
// outcome reports on its health as a learned table.
void IdentifyTable(Session& session, const TableDumps& dumps,
                   const GivenPositions& given, const TakeTableSpec& then);

// One attempt of IdentifyTable(), for one way of reading the dumps.
void IdentifyRows(Session& session, const TableDumps& dumps,
                  const DumpedTable& table, const GivenPositions& given,
                  TakeTableSpec then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_IDENTIFY_TABLE_H_
