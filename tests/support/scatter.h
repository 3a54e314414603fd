#ifndef POSENC_TESTS_SUPPORT_SCATTER_H_
#define POSENC_TESTS_SUPPORT_SCATTER_H_

#include <algorithm>
#include <memory>
#include <string>
#include <vector>

#include "core/tensor/scattered_bytes.h"

namespace posenc {

// `bytes` in pieces of `piece_bytes`, as a transport might deliver them. Each
// has memory of its own, so that a sanitizer sees any read past its end.
inline ScatteredBytes Scatter(const std::string& bytes, size_t piece_bytes) {
  const auto owner = std::make_shared<std::vector<std::vector<char>>>();
  for (size_t at = 0; at < bytes.size(); at += piece_bytes) {
    owner->emplace_back(
        bytes.data() + at,
        bytes.data() + std::min(at + piece_bytes, bytes.size()));
  }
  std::vector<ByteSpan> pieces;
  for (const std::vector<char>& piece : *owner) {
    pieces.push_back(AsBytes(piece));
  }
  return {owner, pieces};
}

inline std::string Joined(const ScatteredBytes& bytes) {
  std::string joined;
  for (const ByteSpan piece : bytes.pieces()) {
    joined.append(AsText(piece).data(), piece.size());
  }
  return joined;
}

}  // namespace posenc

#endif  // POSENC_TESTS_SUPPORT_SCATTER_H_
