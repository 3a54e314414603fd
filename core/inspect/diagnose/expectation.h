// What rows should be, and the explanations that are worth trying if they are
// not.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPECTATION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPECTATION_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/formula.h"
#include "core/inspect/diagnose/reference.h"
#include "core/inspect/diagnose/session.h"
#include "core/inspect/diagnose/wave_search.h"

namespace posenc::diagnose {

struct Expectation {
  Predictor predictor;
  std::vector<Explainer> explainers;  // The likeliest first.
  Use use = Use::kTable;
  double amplitude = 1;  // What the tolerance is a share of.
  std::optional<v1::EncodingSpec> spec;
};

// Where the rows in question are, and where they might be by mistake.
struct Setting {
  Placement positions;
  std::vector<Misplacement> misplacements;
  Use use = Use::kTable;
};

// The rows of a spec. `formula` says how they are arranged, and is empty for a
// spec that has none.
Expectation ExpectSpec(Session& session, const Reference& reference,
                       const std::optional<Formula>& formula,
                       const Setting& setting);

// The rows of a `table` that follows no formula, whose row p is at position p.
Expectation ExpectTable(const Rows& table, const Setting& setting);

// For a search in the model of `formula`.
WaveQuestion QuestionFor(const Formula& formula, const Setting& setting);

// Positions 0, 1, 2, ...
Placement Consecutive(int64_t count);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPECTATION_H_
