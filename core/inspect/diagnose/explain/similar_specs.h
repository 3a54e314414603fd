// Relative indices and learned tables have no continuous parameters to fit, so
// similar specs and nearby positions are tried one by one.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_SIMILAR_SPECS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_SIMILAR_SPECS_H_

#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/predict/reference.h"

namespace posenc::diagnose {

std::vector<Explanation> ExplanationsFromSimilarSpecs(
    Session& session, const Reference& own, const RowPositions& positions);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_SIMILAR_SPECS_H_
