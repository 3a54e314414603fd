// Mistakes that are a choice among a few options, such as the channel layout,
// and not a number to fit.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VARIANTS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VARIANTS_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/formula.h"

namespace posenc::diagnose {

// A formula with one of those mistakes.
struct Variant {
  Formula formula;
  std::optional<Finding> finding;  // Nothing for the formula itself.
  bool has_spec = true;            // Whether a spec can express it.
};

// The formula itself comes first.
std::vector<Variant> VariantsOf(const Formula& formula, RowSource use);

// Ways to mix up the axes of positions that have several.
std::vector<PositionMistake> MixedUpAxes(const RowPositions& coordinates);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VARIANTS_H_
