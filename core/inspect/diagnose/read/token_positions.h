// Where the rows of embeddings should be, and where they are if the wrong axis
// was taken for the sequence.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_TOKEN_POSITIONS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_TOKEN_POSITIONS_H_

#include <optional>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/tensor/token_layout.h"

namespace posenc::diagnose {

// Nothing if there is neither a position for each step nor one for each token.
std::optional<RowContext> PlaceTokens(const std::vector<int64_t>& shape,
                                      const TokenLayout& layout,
                                      const RowPositions& given);

// For keys that are moved: each is rotated by the difference of its positions.
RowContext MovesBetween(const RowPositions& from, const RowPositions& to);

// Each row's index along one axis of `shape`.
RowPositions IndexAlong(const std::vector<int64_t>& shape, int axis);

// The rows at index 0, 1, 2, ... along `axis`, and at 0 along the others.
Rows RowsAlong(const Rows& rows, const std::vector<int64_t>& shape, int axis);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_TOKEN_POSITIONS_H_
