// Tells a learned table from one that some unknown or mistyped formula made.
// Training leaves some of the random initialisation in every channel, so
// learned rows are rough.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_LEARNED_EVIDENCE_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_LEARNED_EVIDENCE_H_

#include <optional>
#include <string>

#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// A sentence that says why the table does not look learned, if it does not.
std::optional<std::string> DoubtThatItIsLearned(const Rows& rows);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_LEARNED_EVIDENCE_H_
