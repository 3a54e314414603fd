// Explanations that need no formula, only the rows that were expected.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ROW_EXPLAINER_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ROW_EXPLAINER_H_

#include <cstdint>
#include <functional>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// The first of some ready-made explanations that fits. They are made only if
// there is something to explain.
Explainer ExplainByTrying(std::function<std::vector<Explanation>()> make);

// Every value is multiplied by one factor. `amplitude` is for the wording.
Explainer ExplainByFactor(Predictor expected, double amplitude, RowSource use);

// The channels are right, in another order.
Explainer ExplainByChannelOrder(Predictor expected);

// The rows are those of other positions in a finite table. Row p of `table` is
// that of position p, and there are `length` of them.
Explainer ExplainByLookup(Predictor table, int64_t length,
                          RowPositions positions);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ROW_EXPLAINER_H_
