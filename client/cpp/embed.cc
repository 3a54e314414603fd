// Client::Embed.

#include <algorithm>
#include <optional>

#include "absl/algorithm/container.h"
#include "client/cpp/client.h"
#include "client/cpp/receiver.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

absl::Status ReadTokens(const TokenInput& input, int64_t first, int64_t count,
                        v1::EmbedRequest& request) {
  const auto read = [&](TensorSource& source, v1::Chunk* chunk) {
    return client_internal::ReadChunk(source, DtypeSize(source.info().dtype()),
                                      first, count, *chunk);
  };
  if (input.mask != nullptr) {
    POSENC_RETURN_IF_ERROR(read(*input.mask, request.mutable_mask()));
  }
  if (input.types != nullptr) {
    POSENC_RETURN_IF_ERROR(read(*input.types, request.mutable_token_types()));
  }
  return read(*input.ids, request.mutable_tokens());
}

// How many tokens to send. Tensors that do not fit each other cannot be read
// side by side, so the header goes alone, for the server to name the fault.
int64_t CountTokens(const TokenInput& input) {
  const auto& shape = input.ids->info().shape();
  for (const TensorSource* source : {input.ids, input.mask, input.types}) {
    if (source != nullptr && !(ByteSize(source->info()).ok() &&
                               absl::c_equal(source->info().shape(), shape))) {
      return 0;
    }
  }
  return ElementCount(shape);
}

// Makes `header` continue `result` at the sequence that holds `row`. Returns
// the number of that sequence's first token.
int64_t ResumeSequence(int64_t row, const v1::EmbeddingsHeader& result,
                       v1::EmbedHeader& header) {
  const auto& shape = result.tensor().shape();
  const int64_t kept_length = shape[shape.size() - 2];
  const int64_t sequence = row == 0 ? 0 : row / kept_length;
  *header.mutable_vocabulary() = result.vocabulary();
  client_internal::ResumeAt(sequence * kept_length, result, header);
  return sequence == 0 ? 0 : sequence * *header.tokens().shape().rbegin();
}

}  // namespace

absl::StatusOr<v1::EmbeddingsHeader> Client::Embed(v1::EmbedHeader header,
                                                   const TokenInput& input,
                                                   TensorSink& sink) const {
  *header.mutable_tokens() = input.ids->info();
  if (input.mask != nullptr) *header.mutable_mask() = input.mask->info();
  if (input.types != nullptr) {
    *header.mutable_token_types() = input.types->info();
  }
  const int64_t count = CountTokens(input);
  const int64_t chunk_rows = RowsPerChunk(3 * sizeof(int64_t));
  client_internal::Receiver receiver(/*row_axes=*/1, sink);
  std::optional<v1::EmbeddingsHeader> result;

  const client_internal::Call call = {"/posenc.v1.EncodingService/Embed",
                                      client_internal::Call::Kind::kExchange,
                                      client_internal::DeadlineOf(endpoint_)};
  const auto attempt = [&] {
    const int64_t first_token =
        result ? ResumeSequence(receiver.next_row(), *result, header) : 0;
    const auto send = [&](client_internal::Write write) -> absl::Status {
      v1::EmbedRequest request;
      *request.mutable_header() = header;
      bool open = write(MessageFrame(request));
      request.clear_header();
      for (int64_t at = first_token; open && at < count; at += chunk_rows) {
        POSENC_RETURN_IF_ERROR(
            ReadTokens(input, at, std::min(chunk_rows, count - at), request));
        open = write(MessageFrame(request));
      }
      return absl::OkStatus();
    };
    return receiver.Run<v1::EmbedResponse>(endpoint_, call, send,
                                           header.resume().first_row(), result);
  };
  POSENC_RETURN_IF_ERROR(
      client_internal::WithRetries(endpoint_, call.deadline, attempt));
  return *result;
}

}  // namespace posenc
