#ifndef POSENC_CORE_ENGINE_CALLS_TOKEN_READER_H_
#define POSENC_CORE_ENGINE_CALLS_TOKEN_READER_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encodings/positions.h"
#include "core/tensor/chunk.h"
#include "posenc/v1/embed.pb.h"

namespace posenc {

// What an Embed call's tokens are checked against and numbered by.
struct TokenRules {
  std::string vocabulary;  // For messages.
  int64_t token_count = 0;
  int64_t type_count = 0;
  PositionDomain domain;
  bool skips_padding = false;
  std::optional<int64_t> padding_token_id;
};

// Consecutive tokens of the result.
struct Tokens {
  int64_t first_row = 0;
  PositionList ids;
  PositionList types;  // Zeros if none were sent.
  std::vector<bool> is_padding;
  PositionList positions;  // Of those that are not.
};

// Turns the messages of an Embed call into checked tokens with their positions.
class TokenReader {
 public:
  static absl::StatusOr<TokenReader> Create(const v1::EmbedHeader& header,
                                            TokenRules rules);

  // That of the tokens, less any that truncation drops from each sequence.
  std::vector<int64_t> result_shape() const;
  int64_t result_rows() const { return batch_size_ * kept_length_; }
  int64_t dropped_rows() const {
    return batch_size_ * (length_ - kept_length_);
  }

  // Makes it expect the chunks from this one of the result_rows() on.
  absl::Status StartAt(int64_t result_row);

  // Takes the next message, once the last has no unread tokens.
  absl::Status Accept(v1::EmbedRequest request);
  absl::Status CheckComplete() const { return ids_->checker.CheckComplete(); }

  bool has_unread_tokens() const { return next_ < ids_->checker.next_row(); }
  absl::StatusOr<Tokens> Read(int64_t max_count);

 private:
  // One of the three tensors that arrive side by side.
  struct Column {
    std::string field;
    v1::Dtype dtype;
    ChunkChecker checker;
    v1::Chunk chunk;  // The last to arrive.

    const std::byte* At(int64_t token) const;
  };

  TokenReader(v1::EmbedHeader header, TokenRules rules)
      : header_(std::move(header)), rules_(std::move(rules)) {}

  absl::Status CheckShapes() const;
  absl::Status CheckPositions();
  int64_t StartOf(int64_t sequence) const;
  void SkipDroppedTokens();

  // These concern the token `next_`.
  std::string Subscript() const;
  absl::Status AppendIndex(const Column& column, int64_t count,
                           PositionList& list) const;
  absl::Status AppendPosition(Tokens& tokens);

  v1::EmbedHeader header_;
  TokenRules rules_;
  int64_t batch_size_ = 1;
  int64_t length_ = 0;
  int64_t kept_length_ = 0;

  std::optional<Column> ids_;
  std::optional<Column> mask_;
  std::optional<Column> types_;
  int64_t next_ = 0;             // In the input.
  int64_t positions_taken_ = 0;  // In its sequence.
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_TOKEN_READER_H_
