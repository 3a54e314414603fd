#include "core/tensor/scattered_bytes.h"

#include <algorithm>
#include <utility>

namespace posenc {

ScatteredBytes::ScatteredBytes(std::shared_ptr<const void> owner,
                               std::vector<ByteSpan> pieces)
    : owner_(std::move(owner)), pieces_(std::move(pieces)) {
  ends_.reserve(pieces_.size());
  for (const ByteSpan piece : pieces_) ends_.push_back(size() + piece.size());
}

ScatteredBytes ScatteredBytes::Of(std::string bytes) {
  const auto owner = std::make_shared<std::string>(std::move(bytes));
  return {owner, {AsBytes(*owner)}};
}

template <typename Visit>
void ScatteredBytes::ForEachPart(int64_t offset, int64_t size,
                                 Visit visit) const {
  const int64_t end = offset + size;
  size_t i =
      std::upper_bound(ends_.begin(), ends_.end(), offset) - ends_.begin();
  for (; offset < end; offset = ends_[i++]) {
    visit(pieces_[i].last(ends_[i] - offset).subspan(0, end - offset));
  }
}

ScatteredBytes ScatteredBytes::Slice(int64_t offset, int64_t size) const {
  std::vector<ByteSpan> parts;
  ForEachPart(offset, size, [&](ByteSpan part) { parts.push_back(part); });
  return {owner_, std::move(parts)};
}

void ScatteredBytes::CopyTo(int64_t offset, MutableByteSpan out) const {
  std::byte* next = out.data();
  ForEachPart(offset, out.size(), [&](ByteSpan part) {
    next = std::copy(part.begin(), part.end(), next);
  });
}

}  // namespace posenc
