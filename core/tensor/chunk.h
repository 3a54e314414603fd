// Cutting a tensor into chunks, and checking those that arrive.

#ifndef POSENC_CORE_TENSOR_CHUNK_H_
#define POSENC_CORE_TENSOR_CHUNK_H_

#include <cstdint>
#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/tensor/scattered_bytes.h"
#include "core/tensor/shared_bytes.h"
#include "posenc/v1/tensor.pb.h"

struct XXH3_state_s;  // NOLINT(readability-identifier-naming)

namespace posenc {

// XXH3-64 with seed 0.
uint64_t Checksum(ByteSpan bytes);

// The Checksum() of bytes that come piece by piece.
class RunningChecksum {
 public:
  RunningChecksum();

  void Add(ByteSpan bytes);
  uint64_t value() const;

 private:
  struct Free {
    void operator()(XXH3_state_s* state) const;
  };

  std::unique_ptr<XXH3_state_s, Free> state_;
};

// How many whole rows make a chunk of about kChunkBytes. At least 1.
int64_t RowsPerChunk(int64_t row_bytes);

// Bytes and their Checksum(): the payload of a chunk.
struct CheckedBytes {
  static CheckedBytes Of(SharedBytes bytes) {
    const uint64_t checksum = Checksum(bytes.span());
    return {std::move(bytes), checksum};
  }

  SharedBytes bytes;
  uint64_t checksum = 0;
};

// Follows the chunks of one tensor, and refuses any that would not add up to
// it.
class ChunkChecker {
 public:
  // Expects rows `first_row` to `rows` - 1, of `row_bytes` > 0 each. Messages
  // call the chunks `field`.
  ChunkChecker(std::string field, int64_t row_bytes, int64_t first_row,
               int64_t rows)
      : field_(std::move(field)),
        row_bytes_(row_bytes),
        next_row_(first_row),
        rows_(rows) {}

  // Returns the number of rows in `chunk`. Fails with kDataLoss if it has a
  // checksum that is wrong, and with kInvalidArgument if it does not fit.
  absl::StatusOr<int64_t> Accept(const v1::Chunk& chunk);

  // The same, for a chunk whose data is kept apart.
  absl::StatusOr<int64_t> Accept(const v1::Chunk& chunk,
                                 const ScatteredBytes& data);

  // Fails if rows are missing.
  absl::Status CheckComplete() const;

  int64_t next_row() const { return next_row_; }

 private:
  std::string field_;
  int64_t row_bytes_;
  int64_t next_row_;
  int64_t rows_;
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_CHUNK_H_
