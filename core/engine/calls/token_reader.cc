#include "core/engine/calls/token_reader.h"

#include <algorithm>
#include <cstring>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

bool IsInteger(v1::Dtype dtype) {
  return dtype == v1::DTYPE_INT32 || dtype == v1::DTYPE_INT64;
}

absl::Status CheckBeside(absl::string_view field, const v1::TensorInfo& info,
                         const v1::TensorInfo& tokens) {
  POSENC_RETURN_IF_ERROR(
      WithPrefix(absl::StrCat(field, ": "), ByteSize(info).status()));
  if (absl::c_equal(info.shape(), tokens.shape())) return absl::OkStatus();
  return InvalidArgument(field, ".shape is ", FormatShape(info.shape()),
                         ", but tokens.shape is ", FormatShape(tokens.shape()),
                         "; make them equal");
}

}  // namespace

absl::StatusOr<TokenReader> TokenReader::Create(const v1::EmbedHeader& header,
                                                TokenRules rules) {
  TokenReader reader(header, std::move(rules));
  POSENC_RETURN_IF_ERROR(reader.CheckShapes());
  const auto& shape = header.tokens().shape();
  reader.batch_size_ = shape.size() == 2 ? shape[0] : 1;
  reader.length_ = *shape.rbegin();
  POSENC_RETURN_IF_ERROR(reader.CheckPositions());
  POSENC_RETURN_IF_ERROR(reader.StartAt(0));
  return reader;
}

absl::Status TokenReader::CheckShapes() const {
  const v1::TensorInfo& tokens = header_.tokens();
  if (!IsInteger(tokens.dtype()) || tokens.shape().empty() ||
      tokens.shape_size() > 2) {
    return InvalidArgument("tokens is ", FormatTensorInfo(tokens),
                           "; use int32 or int64, [seq] or [batch, seq]");
  }
  POSENC_RETURN_IF_ERROR(WithPrefix("tokens: ", ByteSize(tokens).status()));
  if (header_.has_mask()) {
    POSENC_RETURN_IF_ERROR(CheckBeside("mask", header_.mask(), tokens));
  }
  if (!header_.has_token_types()) return absl::OkStatus();
  const v1::TensorInfo& types = header_.token_types();
  if (rules_.type_count == 0) {
    return InvalidArgument("token_types is set, but ", rules_.vocabulary,
                           " has no token types; leave them out");
  }
  if (!IsInteger(types.dtype())) {
    return InvalidArgument("token_types is ", FormatTensorInfo(types),
                           "; use int32 or int64");
  }
  return CheckBeside("token_types", types, tokens);
}

absl::Status TokenReader::CheckPositions() {
  const int64_t starts = header_.sequence_starts_size();
  if (starts != 0 && starts != batch_size_) {
    return InvalidArgument("sequence_starts has ", starts,
                           " entries, but the batch has ", batch_size_,
                           " sequences; give one for each");
  }
  const int64_t distinct_starts = std::max<int64_t>(starts, 1);
  kept_length_ = length_;
  for (int64_t i = 0; i < distinct_starts; ++i) {
    kept_length_ = rules_.domain.Kept(StartOf(i), kept_length_);
  }
  // Padding that is skipped may make a longer sequence fit.
  const bool may_shrink =
      rules_.skips_padding && (header_.has_mask() || rules_.padding_token_id);
  for (int64_t i = 0; i < distinct_starts; ++i) {
    POSENC_RETURN_IF_ERROR(rules_.domain.CheckRange(
        starts == 0 ? "tokens" : absl::StrCat("sequence ", i), StartOf(i),
        may_shrink ? 0 : kept_length_));
  }
  return absl::OkStatus();
}

int64_t TokenReader::StartOf(int64_t sequence) const {
  return header_.sequence_starts().empty() ? 0
                                           : header_.sequence_starts(sequence);
}

std::vector<int64_t> TokenReader::result_shape() const {
  if (header_.tokens().shape_size() == 1) return {kept_length_};
  return {batch_size_, kept_length_};
}

absl::Status TokenReader::StartAt(int64_t result_row) {
  if (result_row != 0 && result_row % kept_length_ != 0) {
    return InvalidArgument("resume.first_row is ", result_row,
                           ", inside a sequence; use its first row, ",
                           result_row - result_row % kept_length_);
  }
  next_ = result_row == 0 ? 0 : result_row / kept_length_ * length_;
  const auto column = [&](const char* field, const v1::TensorInfo& info) {
    return Column{field, info.dtype(),
                  ChunkChecker(field, DtypeSize(info.dtype()), next_,
                               batch_size_ * length_)};
  };
  ids_ = column("tokens", header_.tokens());
  if (header_.has_mask()) mask_ = column("mask", header_.mask());
  if (header_.has_token_types()) {
    types_ = column("token_types", header_.token_types());
  }
  return absl::OkStatus();
}

absl::Status TokenReader::Accept(v1::EmbedRequest request) {
  if (request.has_header() || !request.has_tokens()) {
    return InvalidArgument(
        request.has_header() ? "header is set again" : "tokens is not set",
        "; send one header, and then tokens in every message");
  }
  const auto take = [&](const char* field, bool sent, v1::Chunk* chunk,
                        std::optional<Column>& column) -> absl::Status {
    if (sent != column.has_value()) {
      return InvalidArgument(field, " is ", sent ? "set" : "not set",
                             " at row ", ids_->chunk.first_row(),
                             "; send it with every chunk if the header "
                             "declares it, and never otherwise");
    }
    if (!sent) return absl::OkStatus();
    POSENC_RETURN_IF_ERROR(column->checker.Accept(*chunk).status());
    column->chunk = std::move(*chunk);
    if (column->checker.next_row() == ids_->checker.next_row()) {
      return absl::OkStatus();
    }
    return InvalidArgument(field, " ends before row ",
                           column->checker.next_row(), ", and tokens before ",
                           ids_->checker.next_row(), "; send the same rows");
  };
  // The mutable accessors would set these.
  const bool has_mask = request.has_mask();
  const bool has_types = request.has_token_types();
  POSENC_RETURN_IF_ERROR(take("tokens", true, request.mutable_tokens(), ids_));
  POSENC_RETURN_IF_ERROR(take("mask", has_mask, request.mutable_mask(), mask_));
  POSENC_RETURN_IF_ERROR(
      take("token_types", has_types, request.mutable_token_types(), types_));
  SkipDroppedTokens();
  return absl::OkStatus();
}

void TokenReader::SkipDroppedTokens() {
  while (has_unread_tokens() && next_ % length_ >= kept_length_) ++next_;
}

absl::StatusOr<Tokens> TokenReader::Read(int64_t max_count) {
  Tokens tokens = {.first_row =
                       next_ / length_ * kept_length_ + next_ % length_};
  while (has_unread_tokens() && tokens.ids.size() < max_count) {
    POSENC_RETURN_IF_ERROR(AppendIndex(*ids_, rules_.token_count, tokens.ids));
    if (types_.has_value()) {
      POSENC_RETURN_IF_ERROR(
          AppendIndex(*types_, rules_.type_count, tokens.types));
    }
    POSENC_RETURN_IF_ERROR(AppendPosition(tokens));
    ++next_;
    SkipDroppedTokens();
  }
  tokens.types.coordinates.resize(tokens.ids.size());
  return tokens;
}

const std::byte* TokenReader::Column::At(int64_t token) const {
  return AsBytes(chunk.data()).data() +
         (token - chunk.first_row()) * DtypeSize(dtype);
}

std::string TokenReader::Subscript() const {
  if (header_.tokens().shape_size() == 1) return FormatShape({next_});
  return FormatShape({next_ / length_, next_ % length_});
}

absl::Status TokenReader::AppendIndex(const Column& column, int64_t count,
                                      PositionList& list) const {
  int64_t index = 0;
  if (column.dtype == v1::DTYPE_INT64) {
    std::memcpy(&index, column.At(next_), sizeof(index));
  } else {
    index =
        static_cast<int64_t>(ElementAsDouble(column.dtype, column.At(next_)));
  }
  if (index < 0 || index >= count) {
    return InvalidArgument(
        column.field, Subscript(), " is ", index, ", but the vocabulary ",
        rules_.vocabulary, " has ", count,
        column.field == "tokens" ? " tokens" : " token types",
        "; use ids from 0 to ", count - 1);
  }
  list.coordinates.push_back(index);
  return absl::OkStatus();
}

absl::Status TokenReader::AppendPosition(Tokens& tokens) {
  const double mask =
      mask_.has_value() ? ElementAsDouble(mask_->dtype, mask_->At(next_)) : 1;
  if (mask != 0 && mask != 1) {
    return InvalidArgument("mask", Subscript(), " is ", FormatReal(mask),
                           "; use 1 for a real token and 0 for padding");
  }
  const bool is_padding =
      rules_.skips_padding &&
      (rules_.padding_token_id.has_value()
           ? tokens.ids.coordinates.back() == *rules_.padding_token_id
           : mask == 0);
  tokens.is_padding.push_back(is_padding);
  if (next_ % length_ == 0) positions_taken_ = 0;
  if (is_padding) return absl::OkStatus();

  const int64_t position = StartOf(next_ / length_) + positions_taken_++;
  if (position < rules_.domain.lowest() || position > rules_.domain.highest()) {
    return rules_.domain.CheckRange("tokens" + Subscript(), position, 1);
  }
  tokens.positions.coordinates.push_back(position);
  return absl::OkStatus();
}

}  // namespace posenc
