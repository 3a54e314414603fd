#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_HEALTH_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_HEALTH_H_

#include <cstdint>

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"

namespace posenc::diagnose {

// Reports on a table that follows no formula. Rows that are a multiple of
// `period` apart are at the same position, and so may be equal.
void CheckHealth(Session& session, const Rows& rows, int64_t period,
                 Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_HEALTH_H_
