// Reads the angles out of rotated embeddings. A pair after, divided by the same
// pair before as a complex number, is the cosine and sine that turned it.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_ROTATION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_ROTATION_H_

#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/embeddings.h"
#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/formula.h"

namespace posenc::diagnose {

// Which channels of a head turn, and with which partners.
struct Slice {
  static Slice Of(const v1::RotarySpec& spec);

  // Those that code is likely to use instead of `own`.
  static std::vector<Slice> Usual(int head_dim, const Slice& own);

  bool operator==(const Slice&) const = default;

  // `spec` with this slice, in the channels of Turns(). Nothing if it has lists
  // that are for another number of pairs.
  std::optional<Formula> Apply(v1::EncodingSpec spec) const;

  int start = 0;
  int dim = 0;
  bool half = true;

  // Neighbours are paired, and the result holds all first members and then all
  // second ones, as DeepSeek's does. Dot products do not notice.
  bool gathered = false;
};

// A pair's first channel holds the cosine, and its second the sine. A channel
// outside the slice holds how much it changed.
Rows Turns(const Embeddings& embeddings, const Slice& slice, double scale);

Finding SliceFinding(const Slice& found, const Slice& own);

// Looks for a mix of conventions that is no rotation at all, such as the
// partners of one pairing with the angles of the other.
std::optional<Finding> FindBrokenRotation(const Embeddings& embeddings,
                                          const Formula& formula,
                                          const Placement& coordinates);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_ROTATION_H_
