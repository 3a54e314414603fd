#ifndef POSENC_CORE_ENCODINGS_POSITION_IDS_POSITION_IDS_H_
#define POSENC_CORE_ENCODINGS_POSITION_IDS_POSITION_IDS_H_

#include <cstddef>
#include <cstdint>
#include <optional>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/encodings/position_ids/media_spans.h"
#include "core/tensor/bytes.h"
#include "posenc/v1/position_ids.pb.h"

namespace posenc {

// Builds the position ids that a header asks for, in order and piece by piece.
// A row is the ids of one token that the shard takes.
class PositionIdBuilder {
 public:
  static absl::StatusOr<PositionIdBuilder> Create(
      v1::BuildPositionsHeader header);

  const v1::PositionIdsHeader& result() const { return result_; }
  int64_t row_bytes() const { return axes() * sizeof(int64_t); }
  int64_t rows() const { return rows_; }

  // For segments and spans: writes the next `count` rows.
  void Generate(int64_t count, std::byte* out);

  // For a mask: takes its next elements, writes a row for each that the shard
  // takes, and returns how many that was.
  absl::StatusOr<int64_t> FromMask(ByteSpan elements, std::byte* out);

 private:
  explicit PositionIdBuilder(v1::BuildPositionsHeader header)
      : header_(std::move(header)) {}

  int axes() const { return spans_.has_value() ? 3 : 1; }
  int64_t OffsetOf(int64_t sequence) const;

  // Sets boundaries_ and sequences_.
  absl::Status ReadSource();
  absl::Status CheckOffsetsAndNoise() const;
  void DescribeResult();

  // Writes the row of a sequence's real token number `token`.
  void WriteRow(int64_t sequence, int64_t token, std::byte* out) const;

  v1::BuildPositionsHeader header_;
  v1::PositionIdsHeader result_;
  std::optional<SpanLayout> spans_;
  std::vector<int64_t> boundaries_ = {
      0};                           // One segment, unless there are many.
  std::vector<v1::TokenRun> runs_;  // The tokens that are wanted.
  int64_t sequences_ = 1;
  int64_t rows_ = 0;

  // How far Generate() has come.
  size_t run_ = 0;
  int64_t token_in_run_ = 0;

  // How far FromMask() has come.
  int64_t element_ = 0;
  int64_t real_tokens_ = 0;  // In the current sequence.
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_POSITION_IDS_POSITION_IDS_H_
