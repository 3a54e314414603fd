// Finds which base, RoPE scaling or ALiBi slopes would give the fitted
// frequencies. These are only candidates, which the search checks against the
// rows.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FREQUENCY_CANDIDATES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FREQUENCY_CANDIDATES_H_

#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/formula.h"

namespace posenc::diagnose {

// A frequency for each pair, and where they come from.
struct FrequencyCandidate {
  enum Kind {
    kExpected,         // They are the formula's.
    kNamed,            // Those of `spec`, times `factors`.
    kGeometricSlopes,  // ALiBi's one series, for heads that need two.
    kRounded,          // Near the formula's, and all numbers of `format`.
    kFree,             // As they were fitted.
  };

  static FrequencyCandidate Own(const Formula& formula);

  // The spec that has these frequencies, if there is one.
  std::optional<v1::EncodingSpec> ToSpec() const;

  Kind kind = kExpected;
  std::vector<double> frequencies;
  v1::EncodingSpec spec;
  Point factors = {};  // One for each axis.
  Format format = Format::kFloat64;

  // 1 for one changed parameter, and a little more for each further one and
  // for each digit.
  double cost = 0;
};

// What the `fitted` frequencies may be, other than the formula's own.
std::vector<FrequencyCandidate> ProposeFrequencies(
    const Formula& formula, const std::vector<Estimate>& fitted);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FREQUENCY_CANDIDATES_H_
