// Finds the spec of rows that come without one.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_IDENTIFY_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_IDENTIFY_H_

#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/predict/formula.h"

namespace posenc::diagnose {

// With fewer rows than this, many formulas fit.
inline constexpr int64_t kFewestRowsToIdentify = 3;

// A formula to start from, whose layout, frequencies, amplitude and offset are
// then fitted.
struct StartingPoint {
  Formula formula;
  RowContext context;

  // It is known which channel is which, so that any other order is a fault.
  bool keeps_channels = false;
};

struct IdentifiedSpec {
  // The positions at which the spec gives the rows.
  RowPositions Place(const RowPositions& given) const;

  v1::EncodingSpec spec;
  std::optional<Formula> formula;
  RowContext context;

  // Rotary and ALiBi specs have no offset, so the rows are at step x (position
  // + shift).
  double shift = 0;
  double step = 1;

  double cost = 0;
};

// Grids, sinusoids, rotary tables in one array and ALiBi, as far as they could
// have these rows. For a grid, `sequence` holds each token once and in order,
// and `tokens` says which of those each row is.
std::vector<StartingPoint> StartingPointsFor(const Rows& sequence,
                                             const RowContext& context,
                                             const RowPositions& tokens);

// A rotary spec of the usual base.
v1::EncodingSpec PlainRotary(int head_dim, v1::Pairing pairing);

// The first starting point that fits, in the roundest numbers. Faulty rows may
// be left out of the fit; the comparison of all rows then finds them.
std::optional<IdentifiedSpec> FitStartingPoints(
    const std::vector<StartingPoint>& starts, const Sample& sample);

std::optional<IdentifiedSpec> FitBuckets(Session& session, const Sample& sample,
                                         const RowContext& context);

// Calls `fit` on a sample and compares every row with the result. If some
// differ, it fits once more with those rows. If no spec fits, the outcome is
// empty.
void Identify(Session& session, const Rows& rows,
              std::function<std::optional<IdentifiedSpec>(const Sample&)> fit,
              std::function<void(std::optional<IdentifiedSpec>, Outcome)> then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_IDENTIFY_H_
