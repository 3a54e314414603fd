#ifndef POSENC_CORE_TENSOR_SCATTERED_BYTES_H_
#define POSENC_CORE_TENSOR_SCATTERED_BYTES_H_

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "absl/types/span.h"
#include "core/tensor/bytes.h"

namespace posenc {

// Immutable bytes in pieces of any size and alignment, as a network delivers
// them. They stay alive as long as any copy or slice of this handle does.
class ScatteredBytes {
 public:
  ScatteredBytes() = default;

  // `owner` keeps the pieces alive.
  ScatteredBytes(std::shared_ptr<const void> owner,
                 std::vector<ByteSpan> pieces);

  // In one piece.
  static ScatteredBytes Of(std::string bytes);

  int64_t size() const { return ends_.empty() ? 0 : ends_.back(); }
  absl::Span<const ByteSpan> pieces() const { return pieces_; }

  // In both, the range must lie within size().
  ScatteredBytes Slice(int64_t offset, int64_t size) const;
  void CopyTo(int64_t offset, MutableByteSpan out) const;

 private:
  // Calls `visit` with each piece's part of a range.
  template <typename Visit>
  void ForEachPart(int64_t offset, int64_t size, Visit visit) const;

  std::shared_ptr<const void> owner_;
  std::vector<ByteSpan> pieces_;
  std::vector<int64_t> ends_;  // The offset that follows each piece.
};

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_SCATTERED_BYTES_H_
