// Reads attention biases of the shape [..., heads, queries, keys].

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_BIASES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_BIASES_H_

#include <optional>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// A row holds the heads of one query and one key. Masked rows are ignored.
struct Biases {
  // Nothing if the subject has another shape, or is more likely a table.
  static std::optional<Biases> Read(const Question& question);

  // Each bias less that of its query's own key. The softmax ignores such a
  // constant, and models choose different ones.
  Rows LessDiagonal() const;

  // Whether those depend on the distance alone, in a sample.
  bool DependOnDistance() const;

  // The row of this query and key in the first entry of the batch.
  int64_t RowOf(int64_t query, int64_t key) const { return query * keys + key; }

  Rows rows;
  RowPositions distances;  // The key's index minus the query's.
  Format format = Format::kFloat64;
  int64_t queries = 0;
  int64_t keys = 0;
  int64_t first_query = 0;  // Its index among the keys.
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_BIASES_H_
