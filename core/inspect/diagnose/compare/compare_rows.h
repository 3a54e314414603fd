#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_COMPARE_ROWS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_COMPARE_ROWS_H_

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/compare/expectation.h"

namespace posenc::diagnose {

// Compares every row with what is expected. If some differ, it fits an
// explanation to a sample, and compares every row with that too: any errors
// that remain are reported as further findings. The outcome has no summary.
void CompareAndExplain(Session& session, Rows rows, Expectation expectation,
                       Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_COMPARE_ROWS_H_
