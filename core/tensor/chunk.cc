#include "core/tensor/chunk.h"

#include <xxhash.h>

#include <algorithm>
#include <cstdlib>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/tensor/avx2/xxh3_update.h"

namespace posenc {

uint64_t Checksum(ByteSpan bytes) {
  if (bytes.size() < 4 * kKiB) return XXH3_64bits(bytes.data(), bytes.size());
  RunningChecksum checksum;
  checksum.Add(bytes);
  return checksum.value();
}

RunningChecksum::RunningChecksum() : state_(XXH3_createState()) {
  if (state_ == nullptr) std::abort();  // Out of memory.
  XXH3_64bits_reset(state_.get());
}

void RunningChecksum::Add(ByteSpan bytes) {
#ifdef POSENC_HAVE_XXH3_AVX2
  // The library makes the state, and another version might lay it out anew.
  static const bool use_avx2 = __builtin_cpu_supports("avx2") &&
                               XXH_versionNumber() == XXH_VERSION_NUMBER;
  if (use_avx2) {
    return Xxh3UpdateWithAvx2(state_.get(), bytes.data(), bytes.size());
  }
#endif
  XXH3_64bits_update(state_.get(), bytes.data(), bytes.size());
}

uint64_t RunningChecksum::value() const {
  return XXH3_64bits_digest(state_.get());
}

void RunningChecksum::Free::operator()(XXH3_state_s* state) const {
  XXH3_freeState(state);
}

int64_t RowsPerChunk(int64_t row_bytes) {
  return std::max<int64_t>(1, kChunkBytes / std::max<int64_t>(1, row_bytes));
}

absl::StatusOr<int64_t> ChunkChecker::Accept(const v1::Chunk& chunk) {
  return Accept(chunk, ScatteredBytes(nullptr, {AsBytes(chunk.data())}));
}

absl::StatusOr<int64_t> ChunkChecker::Accept(const v1::Chunk& chunk,
                                             const ScatteredBytes& data) {
  if (chunk.has_checksum()) {
    RunningChecksum checksum;
    for (const ByteSpan piece : data.pieces()) checksum.Add(piece);
    if (chunk.checksum() != checksum.value()) {
      // Clients tell this from a damaged store by ".checksum at row ".
      return absl::DataLossError(
          absl::StrCat(field_, ".checksum at row ", next_row_, " is ",
                       chunk.checksum(), ", but the XXH3-64 of its data is ",
                       checksum.value(), "; send the chunk again"));
    }
  }
  if (chunk.first_row() != next_row_) {
    return InvalidArgument(field_, ".first_row is ", chunk.first_row(),
                           ", but the next row is ", next_row_,
                           "; send every row once, in order");
  }
  if (data.size() % row_bytes_ != 0) {
    return InvalidArgument(field_, ".data at row ", next_row_, " has ",
                           data.size(), " bytes; send whole rows of ",
                           row_bytes_, " bytes");
  }
  const int64_t rows = data.size() / row_bytes_;
  if (rows > rows_ - next_row_) {
    return InvalidArgument(field_, ".data brings the stream to ",
                           next_row_ + rows, " rows, but its header declares ",
                           rows_, "; send fewer, or correct the shape");
  }
  next_row_ += rows;
  return rows;
}

absl::Status ChunkChecker::CheckComplete() const {
  if (next_row_ == rows_) return absl::OkStatus();
  return InvalidArgument("the ", field_, " stream ended after ", next_row_,
                         " rows, but its header declares ", rows_,
                         "; send the rest, or correct the shape");
}

}  // namespace posenc
