// Embeddings before and after an encoding, and the table recovered from them.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_EMBEDDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_EMBEDDINGS_H_

#include <functional>
#include <utility>
#include <vector>

#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/tensor/token_layout.h"

namespace posenc::diagnose {

struct Embeddings {
  // The two dumps hold the same number of rows.
  static Embeddings Read(const DumpView& before, const DumpView& after,
                         const TokenLayout& layout);

  // If `after` is wider than `before`, only this may be called. It gives the
  // channels that should be unchanged, and the others as if they had been added
  // to zeros.
  std::pair<Embeddings, Embeddings> Split(bool table_first) const;

  // The factor that the embeddings were multiplied by before a table was added.
  // Round numbers are preferred, and most of all `likeliest`. Where the data
  // leave a choice, it is one whose table is the `expected` one, or else is
  // `explained`. Both may be empty.
  double FitScale(double likeliest, const Predictor& expected,
                  const std::function<bool(const Sample&)>& explained) const;

  // after - scale x before.
  Rows Added(double scale) const;

  Rows before;
  Rows after;
  Format format = Format::kFloat64;  // Of the arithmetic, as `after` shows it.
  std::vector<int64_t> shape;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_EMBEDDINGS_H_
