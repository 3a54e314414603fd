// What rows should be, and the explanations that are worth trying if they are
// not.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_EXPECTATION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_EXPECTATION_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/explain/wave_search.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/predict/reference.h"

namespace posenc::diagnose {

struct Expectation {
  Predictor predictor;
  std::vector<Explainer> explainers;  // The likeliest first.
  RowSource use = RowSource::kTable;
  double amplitude = 1;  // The tolerance is relative to this.
  std::optional<v1::EncodingSpec> spec;

  // For embeddings: that nothing was done to them. It is tried before the
  // others, on all rows and then on the wrong ones alone.
  Explainer untouched;
};

// For `rows` that should be those of a spec. `formula` says how they are
// arranged, and is empty for a spec that has none.
Expectation ExpectSpec(Session& session, const Reference& reference,
                       const std::optional<Formula>& formula,
                       const RowContext& context, const Rows& rows);

// The rows of a `table` that follows no formula, whose row p is at position p.
Expectation ExpectTable(const Rows& table, const RowContext& context);

// For a search in the model of `formula`.
WaveProblem WaveProblemFor(const Formula& formula, const RowContext& context);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMPARE_EXPECTATION_H_
