#ifndef POSENC_CORE_ENGINE_CALLS_RECEIVED_TENSOR_H_
#define POSENC_CORE_ENGINE_CALLS_RECEIVED_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/bytes.h"
#include "core/tensor/chunk.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Follows the chunks of a declared tensor. A row is one vector along the last
// axis, or one value if there is one axis. Fails if `info` has no dtype or no
// axis, or rows wider than kMaxWidth. Errors call it `field`.
absl::StatusOr<ChunkChecker> ExpectRows(const std::string& field,
                                        const v1::TensorInfo& info);

// A declared tensor, gathered in memory from those chunks, in its own dtype.
//
// Nothing is allocated before the first chunk, so a job can first check size()
// against its limit and report it as its memory_bytes().
class ReceivedTensor {
 public:
  // Fails as ExpectRows() does.
  static absl::StatusOr<ReceivedTensor> Declare(const std::string& field,
                                                const v1::TensorInfo& info);

  const v1::TensorInfo& info() const { return info_; }

  // In bytes, once it is complete.
  int64_t size() const { return size_; }

  // Both fail as a ChunkChecker does.
  absl::Status Accept(const v1::Chunk& chunk);
  absl::Status CheckComplete() const { return checker_.CheckComplete(); }

  // What has arrived, aligned for any dtype.
  ByteSpan bytes() const { return bytes_; }

 private:
  ReceivedTensor(v1::TensorInfo info, int64_t size, ChunkChecker checker)
      : info_(std::move(info)), size_(size), checker_(std::move(checker)) {}

  v1::TensorInfo info_;
  int64_t size_;
  ChunkChecker checker_;
  std::vector<std::byte> bytes_;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_RECEIVED_TENSOR_H_
