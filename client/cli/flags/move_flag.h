// --from-positions, for cached keys that RoPE has already rotated. Moving one
// rotates it by the difference of its positions, with amplitude 1.

#ifndef POSENC_CLIENT_CLI_FLAGS_MOVE_FLAG_H_
#define POSENC_CLIENT_CLI_FLAGS_MOVE_FLAG_H_

#include <memory>

#include "absl/status/statusor.h"
#include "client/cli/flags/list_flag.h"
#include "client/cli/flags/position_flags.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"
#include "core/tensor/token_layout.h"

namespace posenc::cli {

class MoveFlag {
 public:
  void AddTo(Command& command);

  bool given() const { return list_.given(); }

  // Makes `seq_len` cover the old positions too.
  SeqLenFinder Cover(SeqLenFinder seq_len) const;

  // Turns a call that places the keys into one that moves them there.
  absl::Status Move(const TokenLayout& layout, v1::EncodingSpec& spec,
                    EncodeOptions& options) const;

  // The old positions, as [count, axes].
  absl::StatusOr<std::unique_ptr<TensorSource>> AsDump(
      const v1::EncodingSpec& spec) const;

 private:
  absl::StatusOr<v1::Positions> Read(const v1::EncodingSpec& spec) const;

  ListFlag list_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_MOVE_FLAG_H_
