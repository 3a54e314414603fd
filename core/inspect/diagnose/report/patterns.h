// Finds the pattern in a set of rows or channels, and says it in terms of the
// user's own tensor.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_PATTERNS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_PATTERNS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/tensor_map.h"

namespace posenc::diagnose {

// Some of a table's rows. It keeps one bit for each index along each axis.
class RowSet {
 public:
  explicit RowSet(const Rows& rows);

  // Rows come in order, each once.
  void Add(int64_t row);

  // Whether they are whole heads, batch entries, distances or the like, or
  // follow a stride, or run to one end. Damage to a file gives no such set.
  bool IsRegular() const;

  // As in "head 3, tokens 8 to 15". Empty for a plain table's rows, unless they
  // follow a stride.
  std::string InWords() const;

 private:
  std::vector<int64_t> IndicesAlong(int axis) const;
  bool IsBlock() const;
  std::vector<int> RestrictedAxes() const;
  std::vector<int64_t> WholeDistances() const;

  TensorMap map_;
  int64_t total_;
  std::vector<int> axes_;  // Those of the tensor that rows run along.
  bool has_distances_;

  int64_t count_ = 0;
  int64_t first_ = 0;
  int64_t last_ = 0;
  int64_t stride_ = 0;                   // The greatest that divides every gap.
  std::vector<std::vector<bool>> seen_;  // By axis, and then by index.
  std::vector<bool> distances_;          // From the most negative on.
};

// As in "channels 22, 23 and 43". A channel's cosine and sine count as one.
std::string ChannelsInWords(const Rows& rows, const std::vector<int>& channels);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_PATTERNS_H_
