#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXAMINATION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXAMINATION_H_

#include "core/inspect/diagnose/expectation.h"
#include "core/inspect/diagnose/rows.h"
#include "core/inspect/diagnose/session.h"

namespace posenc::diagnose {

// Compares every row with what is expected. If some differ, it fits an
// explanation to a sample, and compares every row with that too: what is then
// left over is reported beside it. The outcome has no summary.
void Examine(Session& session, Rows rows, Expectation expectation,
             Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXAMINATION_H_
