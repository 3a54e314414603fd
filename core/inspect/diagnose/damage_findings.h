// Sentences for what is left of a difference once it has been explained, or
// could not be.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_DAMAGE_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_DAMAGE_FINDINGS_H_

#include <vector>

#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/tally.h"

namespace posenc::diagnose {

Finding NonFiniteFinding(const Damage& damage);

// Rows of one value throughout, of `total_rows`.
Finding FlatRowsFinding(const Damage& damage, int64_t total_rows, Use use);

// Values that are just wrong: a few corrupt ones, or a mismatch.
Finding WrongValuesFinding(const Tally& tally, const Rows& rows);

// `spec_rounds` says that it is the spec which has float32's angles.
Finding DriftFinding(const Damage& damage, double tolerance, bool spec_rounds);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_DAMAGE_FINDINGS_H_
