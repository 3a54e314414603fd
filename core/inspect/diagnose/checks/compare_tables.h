#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_COMPARE_TABLES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_COMPARE_TABLES_H_

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// Identifies both tables, and says how the first differs from the second.
void CompareTables(Session& session, const Question& question,
                   Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_COMPARE_TABLES_H_
