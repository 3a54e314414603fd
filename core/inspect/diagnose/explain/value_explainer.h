// Explanations for a table whose angles are right, but whose values were
// written wrongly.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VALUE_EXPLAINER_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VALUE_EXPLAINER_H_

#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// The values were rounded or cut to a few decimals, or to whole numbers.
Explainer ExplainByDigits(Predictor expected);

// All the cosines, or all the sines, are zeros or are the other function.
Explainer ExplainByMissingFunction(Predictor expected,
                                   std::vector<Channel> channels);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VALUE_EXPLAINER_H_
