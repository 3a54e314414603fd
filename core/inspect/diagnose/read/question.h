#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_QUESTION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_QUESTION_H_

#include <optional>

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/reference.h"
#include "core/inspect/diagnose/read/dump.h"

namespace posenc::diagnose {

// The positions of a request. A count of 0 stands for as many as are needed.
struct GivenPositions {
  RowPositions placement;
  bool stated = false;  // Otherwise they are the default: 0, 1, 2, ...
};

// A checked header with its tensors, none of which is empty.
struct Question {
  TableDumps subject;
  std::optional<TableDumps> against;
  std::optional<DumpView> before;
  std::optional<DumpView> learned_table;
  std::optional<Reference> reference;
  GivenPositions positions;
  std::optional<GivenPositions> from_positions;
  std::optional<int> seq_axis;
  std::optional<double> scale;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_QUESTION_H_
