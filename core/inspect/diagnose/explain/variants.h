// The ways to go wrong that are a choice among a few, and not a number to fit.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VARIANTS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VARIANTS_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/report/finding.h"

namespace posenc::diagnose {

// A formula with its channels put to another use.
struct Variant {
  Formula formula;
  std::optional<Finding> finding;  // Nothing for the formula itself.
  bool has_spec = true;            // Whether the spec gives these very rows.
};

// The formula itself comes first.
std::vector<Variant> VariantsOf(const Formula& formula, RowSource use);

// Ways to mix up the axes of positions that have several.
std::vector<PositionMistake> MixedUpAxes(const RowPositions& coordinates);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_VARIANTS_H_
