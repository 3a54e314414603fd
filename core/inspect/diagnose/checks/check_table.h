// The check of one table against a spec.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_TABLE_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_TABLE_H_

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// Reads the table, compares it with the spec and explains any difference. If
// nothing explains it, this tries the transpose, and then tries to identify
// which encoding the table is instead.
void CheckTable(Session& session, const TableDumps& dumps,
                const Reference& reference, const GivenPositions& given,
                Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_TABLE_H_
