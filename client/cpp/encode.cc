// Client::Encode.

#include <algorithm>
#include <cstring>
#include <functional>
#include <optional>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/receiver.h"
#include "core/base/limits.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "core/tensor/token_layout.h"

namespace posenc {
namespace {

using client_internal::ReadChunk;

// The position of each row of the embeddings, to stream beside them.
class RowPositions : public TensorSource {
 public:
  // Writes the coordinates of one row.
  using Write = std::function<void(int64_t row, std::byte* out)>;

  RowPositions(v1::Dtype dtype, int64_t rows, int axes, Write write)
      : info_(MakeTensorInfo(dtype, {rows, axes})), write_(std::move(write)) {}

  const v1::TensorInfo& info() const override { return info_; }
  int64_t row_bytes() const { return info_.shape(1) * sizeof(int64_t); }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    for (size_t at = 0; at < out.size(); at += row_bytes()) {
      write_((offset + at) / row_bytes(), &out[at]);
    }
    return absl::OkStatus();
  }

 private:
  v1::TensorInfo info_;
  Write write_;
};

// Wraps around, so that the server, and not an overflow, meets a wild start.
void WriteSum(int64_t start, int64_t step, std::byte* out) {
  const uint64_t sum = static_cast<uint64_t>(start) + step;
  std::memcpy(out, &sum, sizeof(sum));
}

// Gives each row the position number `(layout.*index_of)(row)` of `count`.
absl::StatusOr<RowPositions> Spread(const v1::Positions& positions,
                                    int64_t count, const TokenLayout& layout,
                                    int64_t (TokenLayout::*index_of)(int64_t)
                                        const) {
  const int axes = AxesOf(positions);
  const ByteSpan list = positions.has_reals()
                            ? AsBytes(positions.reals().values())
                            : AsBytes(positions.integers().values());
  const size_t size = axes * sizeof(int64_t);
  if (CountOf(positions) != count || list.size() % size != 0) {
    return InvalidArgument("placement has ", CountOf(positions),
                           " positions, but the input has ", count,
                           " tokens to place; give one for each");
  }
  return RowPositions(
      positions.has_reals() ? v1::DTYPE_FLOAT64 : v1::DTYPE_INT64,
      layout.rows(), axes, [=, &positions](int64_t row, std::byte* out) {
        const int64_t index = (layout.*index_of)(row);
        if (positions.has_range()) {
          WriteSum(positions.range().start(), index, out);
        } else {
          std::memcpy(out, &list[index * size], size);
        }
      });
}

// Puts the placement into `header`. If it is per token, or too long for one
// message, returns the positions to stream instead.
absl::StatusOr<std::optional<RowPositions>> Place(const EncodeOptions& options,
                                                  const TokenLayout& layout,
                                                  v1::EncodeHeader& header) {
  if (const auto* tokens = std::get_if<TokenPositions>(&options.placement)) {
    return Spread(tokens->positions, layout.batch_size() * layout.seq_length(),
                  layout, &TokenLayout::TokenOf);
  }
  if (const auto* shared = std::get_if<v1::Positions>(&options.placement)) {
    if (!shared->has_range() &&
        CountOf(*shared) * AxesOf(*shared) > kMaxListedCoordinates) {
      return Spread(*shared, layout.seq_length(), layout, &TokenLayout::StepOf);
    }
    *header.mutable_shared_positions() = *shared;
  }
  if (const auto* starts =
          std::get_if<v1::SequenceStarts>(&options.placement)) {
    if (starts->starts_size() > kMaxListedCoordinates &&
        starts->starts_size() == layout.batch_size()) {
      return RowPositions(v1::DTYPE_INT64, layout.rows(), 1,
                          [=](int64_t row, std::byte* out) {
                            WriteSum(starts->starts(layout.SequenceOf(row)),
                                     layout.StepOf(row), out);
                          });
    }
    *header.mutable_sequence_starts() = *starts;
  }
  return std::nullopt;
}

// The request that carries `count` rows from `first_row` on.
absl::StatusOr<Frame> ReadRequest(TensorSource& embeddings, int64_t row_bytes,
                                  std::optional<RowPositions>& positions,
                                  int64_t first_row, int64_t count) {
  POSENC_ASSIGN_OR_RETURN(
      SharedBytes rows,
      embeddings.Share(first_row * row_bytes, count * row_bytes));
  Frame frame = ChunkFrame(v1::EncodeRequest::kChunkFieldNumber, first_row,
                           CheckedBytes::Of(std::move(rows)));
  if (positions.has_value()) {
    v1::EncodeRequest beside;
    POSENC_RETURN_IF_ERROR(ReadChunk(*positions, positions->row_bytes(),
                                     first_row, count,
                                     *beside.mutable_positions()));
    frame.tail = beside.SerializeAsString();
  }
  return frame;
}

}  // namespace

absl::StatusOr<v1::ResultHeader> Client::Encode(TensorSource& embeddings,
                                                const v1::EncodingSpec& spec,
                                                const EncodeOptions& options,
                                                TensorSink& sink) const {
  POSENC_ASSIGN_OR_RETURN(
      const TokenLayout layout,
      TokenLayout::Create(embeddings.info(), options.seq_axis));
  v1::EncodeRequest opening;
  v1::EncodeHeader& header = *opening.mutable_header();
  *header.mutable_spec() = spec;
  *header.mutable_input() = embeddings.info();
  header.set_mode(options.mode);
  header.set_scale(options.scale);
  header.set_inverse(options.inverse);
  if (options.seq_axis.has_value()) header.set_seq_axis(*options.seq_axis);
  POSENC_ASSIGN_OR_RETURN(std::optional<RowPositions> positions,
                          Place(options, layout, header));
  if (positions.has_value()) {
    *header.mutable_token_positions() = positions->info();
  }

  const int64_t row_bytes =
      layout.width() * DtypeSize(embeddings.info().dtype());
  const int64_t chunk_rows =
      RowsPerChunk(row_bytes + (positions ? positions->row_bytes() : 0));
  client_internal::Receiver receiver(/*row_axes=*/1, sink);
  std::optional<v1::ResultHeader> result;

  const client_internal::Call call = {"/posenc.v1.EncodingService/Encode",
                                      client_internal::Call::Kind::kExchange,
                                      client_internal::DeadlineOf(endpoint_)};
  const auto attempt = [&] {
    const int64_t first_row = receiver.next_row();
    int64_t first_input_row = 0;
    if (result.has_value()) {
      client_internal::ResumeAt(first_row, *result, header);
      const int64_t kept = layout.seq_axis() < result->tensor().shape_size()
                               ? result->tensor().shape(layout.seq_axis())
                               : 0;
      first_input_row = Truncation(layout, kept).InputRowOf(first_row);
    }
    const auto send = [&](client_internal::Write write) -> absl::Status {
      bool open = write(MessageFrame(opening));
      for (int64_t row = first_input_row; open && row < layout.rows();
           row += chunk_rows) {
        POSENC_ASSIGN_OR_RETURN(
            Frame request,
            ReadRequest(embeddings, row_bytes, positions, row,
                        std::min(chunk_rows, layout.rows() - row)));
        open = write(std::move(request));
      }
      return absl::OkStatus();
    };
    return receiver.Run<v1::EncodeResponse>(endpoint_, call, send, first_row,
                                            result);
  };
  POSENC_RETURN_IF_ERROR(
      client_internal::WithRetries(endpoint_, call.deadline, attempt));
  return *result;
}

}  // namespace posenc
