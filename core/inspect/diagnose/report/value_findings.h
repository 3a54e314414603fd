// Findings about the values themselves: their amplitude, their digits, and
// errors that nothing explains.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_VALUE_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_VALUE_FINDINGS_H_

#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/compare/error_stats.h"

namespace posenc::diagnose {

Finding NonFiniteFinding(const BadValues& bad);

// Rows of one value throughout, of `total_rows`.
Finding FlatRowsFinding(const BadValues& bad, int64_t total_rows,
                        RowSource use);

// Says which channels, heads, distances or the like the wrong values lie in.
// Nothing if they have no such pattern.
std::optional<Finding> FindPattern(const ErrorStats& stats, const Rows& rows);

// Values that are just wrong: in a pattern, a few corrupt ones, or a mismatch.
Finding WrongValuesFinding(const ErrorStats& stats, const Rows& rows);

// `spec_rounds` says that it is the spec which has float32's angles.
Finding DriftFinding(const BadValues& bad, double tolerance, bool spec_rounds);

// The rows are `factor` times what they should be, which is `amplitude`.
Finding AmplitudeFinding(double factor, double amplitude, RowSource use);

Finding UninitializedFinding(const std::string& fault);

// The values were rounded, or `cut`, to a few decimals.
Finding DigitsFinding(int decimals, bool cut);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_VALUE_FINDINGS_H_
