#ifndef POSENC_CORE_ENGINE_CALLS_PLACEMENT_H_
#define POSENC_CORE_ENGINE_CALLS_PLACEMENT_H_

#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encodings/positions.h"
#include "core/tensor/chunk.h"
#include "core/tensor/token_layout.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// Gives each row of an Encode call its position, by whichever of the three ways
// the header chose.
class Placement {
 public:
  static absl::StatusOr<Placement> Create(const v1::EncodeHeader& header,
                                          const TokenLayout& layout,
                                          const PositionDomain& domain);

  // Takes the positions, if any are due, that came with a chunk of `rows`.
  absl::Status Accept(const v1::EncodeRequest& request, int64_t rows);

  // Instead, takes those of every row at once. The header must declare them.
  absl::Status AcceptAll(ByteSpan token_positions);

  // The positions of `count` rows from `first_row` on, all in the last chunk.
  PositionList Of(int64_t first_row, int64_t count) const;

  // How many tokens of each sequence have a position: all, unless the domain
  // truncates.
  int64_t kept_tokens() const {
    return shared_.has_value() ? shared_->size() : layout_.seq_length();
  }

  // At most this many rows of the table are read.
  int64_t distinct_positions() const {
    return shared_.has_value() ? shared_->size()
                               : layout_.batch_size() * layout_.seq_length();
  }

 private:
  // Positions that arrive beside their rows.
  struct Streamed {
    v1::Dtype dtype;
    ChunkChecker checker;
    int64_t first_row = 0;  // Of `positions`.
    PositionList positions;
  };

  Placement(const TokenLayout& layout, const PositionDomain& domain)
      : layout_(layout), domain_(domain) {}

  absl::Status UseShared(const v1::EncodeHeader& header);
  absl::Status UseStarts(const v1::SequenceStarts& starts);
  absl::Status UseStreamed(const v1::TensorInfo& info, int64_t first_row);

  TokenLayout layout_;
  PositionDomain domain_;

  // Just one of these three is in use.
  std::optional<RequestedPositions> shared_;
  std::optional<Streamed> streamed_;
  std::vector<int64_t> starts_;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_PLACEMENT_H_
