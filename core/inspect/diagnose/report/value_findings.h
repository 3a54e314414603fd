// Sentences for what is left of a difference once it has been explained, or
// could not be.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_VALUE_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_VALUE_FINDINGS_H_

#include <vector>

#include "core/inspect/diagnose/compare/error_stats.h"
#include "core/inspect/diagnose/report/finding.h"

namespace posenc::diagnose {

Finding NonFiniteFinding(const BadValues& bad);

// Rows of one value throughout, of `total_rows`.
Finding FlatRowsFinding(const BadValues& bad, int64_t total_rows,
                        RowSource use);

// Values that are just wrong: a few corrupt ones, or a mismatch.
Finding WrongValuesFinding(const ErrorStats& stats, const Rows& rows);

// `spec_rounds` says that it is the spec which has float32's angles.
Finding DriftFinding(const BadValues& bad, double tolerance, bool spec_rounds);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_VALUE_FINDINGS_H_
