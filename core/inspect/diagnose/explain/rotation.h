// Reads the angles out of rotated embeddings. A pair after, divided by the same
// pair before as a complex number, is the cosine and sine that turned it.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ROTATION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ROTATION_H_

#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/read/embeddings.h"

namespace posenc::diagnose {

// Which channels of a head are rotated, and how they are paired.
struct RotarySlice {
  static RotarySlice Of(const v1::RotarySpec& spec);

  // Those that code is likely to use instead of the spec's own.
  static std::vector<RotarySlice> Usual(const v1::RotarySpec& spec);

  bool operator==(const RotarySlice&) const = default;

  // `spec` with this slice, in the channels of RecoverRotation(). Nothing if it
  // has lists that are for another number of pairs.
  std::optional<Formula> Apply(v1::EncodingSpec spec) const;

  int start = 0;
  int dim = 0;
  bool half = true;

  // Neighbours are paired, and the result holds all first members and then
  // all second ones, as DeepSeek's does. Dot products do not notice.
  bool gathered = false;

  // Half pairing may work inside each of several equal blocks.
  int blocks = 1;

  // A narrower slice may have the spec's fastest frequencies, and not those
  // that its own width gives.
  bool keeps_frequencies = false;
};

// A pair's first channel holds the cosine, and its second the sine. A channel
// outside the slice holds how much it changed.
Rows RecoverRotation(const Embeddings& embeddings, const RotarySlice& slice,
                     double scale);

Finding SliceFinding(const RotarySlice& found, const RotarySlice& own);

// Looks for a mix of conventions whose result is not a rotation, such as the
// partners of one pairing with the angles of the other.
std::optional<Finding> FindBrokenRotation(const Embeddings& embeddings,
                                          const Formula& formula,
                                          const RowPositions& coordinates);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_ROTATION_H_
