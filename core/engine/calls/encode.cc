// The call Encode, and Engine::Apply().

#include <algorithm>
#include <optional>
#include <utility>

#include "core/encodings/cache/table.h"
#include "core/engine/calls/calls.h"
#include "core/engine/calls/exchange_job.h"
#include "core/engine/calls/placement.h"
#include "core/engine/calls/result.h"
#include "core/engine/engine.h"
#include "core/numerics/apply/apply.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// What a header asks to have done to each row.
class Operation {
 public:
  static absl::StatusOr<Operation> Create(const v1::EncodeHeader& header,
                                          const CheckedSpec& spec) {
    Operation operation(header, spec);
    POSENC_RETURN_IF_ERROR(operation.CheckMode(header, spec.normalized()));
    POSENC_RETURN_IF_ERROR(operation.CheckNumbers(header, spec.normalized()));
    return operation;
  }

  v1::Dtype table_dtype() const {
    return mode_ == v1::ENCODE_MODE_ROTATE ? RotationDtype(dtype_) : dtype_;
  }

  int64_t result_width() const {
    return width_ + (mode_ == v1::ENCODE_MODE_CONCAT ? table_width_ : 0);
  }

  int64_t input_row_bytes() const { return width_ * DtypeSize(dtype_); }
  int64_t result_row_bytes() const {
    return result_width() * DtypeSize(dtype_);
  }

  // Works a few rows at a time, so that they stay in the processor's cache
  // while they are joined, encoded and checksummed.
  CheckedBytes Apply(const ScatteredBytes& embeddings,
                     absl::Span<const std::byte* const> table_rows) const {
    constexpr int64_t kTileBytes = 32 * kKiB;
    const int64_t tile_rows =
        std::max<int64_t>(1, kTileBytes / result_row_bytes());
    Buffer tile(tile_rows * input_row_bytes());
    Buffer result(table_rows.size() * result_row_bytes());
    RunningChecksum checksum;
    for (size_t row = 0; row < table_rows.size(); row += tile_rows) {
      const auto table = table_rows.subspan(row, tile_rows);
      const MutableByteSpan out = result.span().subspan(
          row * result_row_bytes(), table.size() * result_row_bytes());
      embeddings.CopyTo(row * input_row_bytes(),
                        tile.span().first(table.size() * input_row_bytes()));
      ApplyInto(tile.data(), table, out.data());
      checksum.Add(out);
    }
    return {std::move(result).Share(), checksum.value()};
  }

  // The same as ApplyInto(), for a result that is too large for the processor's
  // cache. It goes to memory a few rows at a time.
  void ApplyPastCache(const std::byte* embeddings,
                      absl::Span<const std::byte* const> table_rows,
                      std::byte* out) const {
    constexpr int64_t kTileBytes = 8 * kKiB;
    const int64_t tile_rows =
        std::max<int64_t>(1, kTileBytes / result_row_bytes());
    Buffer tile(tile_rows * result_row_bytes());
    for (size_t row = 0; row < table_rows.size(); row += tile_rows) {
      const auto table = table_rows.subspan(row, tile_rows);
      ApplyInto(embeddings + row * input_row_bytes(), table, tile.data());
      CopyPastCache(tile.span().first(table.size() * result_row_bytes()),
                    out + row * result_row_bytes());
    }
    FinishCopiesPastCache();
  }

  void ApplyInto(const std::byte* embeddings,
                 absl::Span<const std::byte* const> table_rows,
                 std::byte* out) const {
    const RowsToEncode rows = {dtype_, width_, scale_, embeddings, table_rows};
    if (mode_ == v1::ENCODE_MODE_ROTATE) {
      RotateRows(rows, rotation_, out);
    } else if (mode_ == v1::ENCODE_MODE_CONCAT) {
      ConcatRows(rows, table_width_, out);
    } else {
      AddRows(rows, out);
    }
  }

 private:
  Operation(const v1::EncodeHeader& header, const CheckedSpec& spec)
      : mode_(header.mode()),
        dtype_(header.input().dtype()),
        width_(*header.input().shape().rbegin()),
        table_width_(ElementCount(spec.signature().row_shape)),
        scale_(header.has_scale() ? header.scale() : 1) {
    rotation_ = Rotation::Of(spec.normalized().rotary());
    rotation_.inverse = header.inverse();
    if (mode_ == v1::ENCODE_MODE_UNSPECIFIED) {
      mode_ = spec.normalized().has_rotary() ? v1::ENCODE_MODE_ROTATE
                                             : v1::ENCODE_MODE_ADD;
    }
  }

  absl::Status CheckMode(const v1::EncodeHeader& header,
                         const v1::EncodingSpec& spec) const {
    if (IsAttentionBias(spec)) {
      return InvalidArgument(
          "spec is an attention bias, which is not applied to embeddings; get "
          "its table and add that to the attention scores");
    }
    const bool rotates = mode_ == v1::ENCODE_MODE_ROTATE;
    if (rotates != spec.has_rotary()) {
      return InvalidArgument("mode is ", v1::EncodeMode_Name(mode_),
                             rotates
                                 ? "; give a rotary spec, or use add or concat"
                                 : "; a rotary spec takes rotate");
    }
    if (header.inverse() && !rotates) {
      return InvalidArgument("inverse is set; use it only with rotate");
    }
    if (rotates && header.input().shape_size() == 4 && !header.has_seq_axis()) {
      return InvalidArgument(
          "seq_axis is not set, and input.shape is ",
          FormatShape(header.input().shape()),
          "; set 2 for [batch, heads, seq, head_dim], or 1 for "
          "[batch, seq, heads, head_dim]");
    }
    return absl::OkStatus();
  }

  absl::Status CheckNumbers(const v1::EncodeHeader& header,
                            const v1::EncodingSpec& spec) const {
    POSENC_RETURN_IF_ERROR(CheckScale(scale_));
    const bool rotates = mode_ == v1::ENCODE_MODE_ROTATE;
    const int64_t spec_width =
        rotates ? spec.rotary().head_dim() : table_width_;
    if (mode_ == v1::ENCODE_MODE_CONCAT || width_ == spec_width) {
      return absl::OkStatus();
    }
    return InvalidArgument(
        "input.shape is ", FormatShape(header.input().shape()),
        ", so its width is ", width_, ", but the encoding's ",
        rotates ? "head_dim" : "width", " is ", spec_width, "; make them equal",
        rotates ? "" : ", or use concat");
  }

  v1::EncodeMode mode_;
  v1::Dtype dtype_;
  int64_t width_;
  int64_t table_width_;
  double scale_;
  Rotation rotation_;
};

// An Encode call once its header is accepted.
class Encoder {
 public:
  // Also fills `result`, the header to answer with.
  static absl::StatusOr<Encoder> Create(TableCache& cache,
                                        const v1::EncodeHeader& header,
                                        v1::ResultHeader& result) {
    POSENC_ASSIGN_OR_RETURN(const std::shared_ptr<const CheckedSpec> checked,
                            cache.specs().Check(header.spec()));
    const CheckedSpec& spec = *checked;
    POSENC_ASSIGN_OR_RETURN(
        const TokenLayout layout,
        TokenLayout::Create(header.input(),
                            header.has_seq_axis()
                                ? std::optional(header.seq_axis())
                                : std::nullopt));
    POSENC_ASSIGN_OR_RETURN(const Operation operation,
                            Operation::Create(header, spec));
    POSENC_ASSIGN_OR_RETURN(
        Placement placement,
        Placement::Create(header, layout, spec.signature().domain));
    const Truncation truncation(layout, placement.kept_tokens());
    v1::TensorInfo tensor = header.input();
    tensor.set_shape(layout.seq_axis(), placement.kept_tokens());
    tensor.set_shape(tensor.shape_size() - 1, operation.result_width());
    POSENC_RETURN_IF_ERROR(CheckResultSize(tensor));
    if (header.has_resume()) {
      POSENC_RETURN_IF_ERROR(CheckResume(header.resume(), spec.fingerprint(),
                                         truncation.result_rows()));
    }
    POSENC_ASSIGN_OR_RETURN(Table table,
                            Table::Open(cache, spec, operation.table_dtype()));

    result = MakeResultHeader(spec, tensor);
    result.set_dropped_rows(layout.rows() - truncation.result_rows());
    const Access access =
        cache.AccessFor(placement.distinct_positions() * table.row_bytes());
    return Encoder(
        operation, std::move(placement), std::move(table), access, truncation,
        truncation.InputRowOf(header.resume().first_row()), layout.rows());
  }

  bool has_unanswered_rows() const { return next_row_ < checker_.next_row(); }

  absl::Status Accept(const ScatteredBytes& bytes) {
    v1::EncodeRequest request;
    std::optional<ScatteredBytes> data = ParseAroundData(bytes, request);
    POSENC_RETURN_IF_ERROR(CheckParsed(data.has_value(), request));
    if (request.has_header() || !request.has_chunk()) {
      return InvalidArgument(
          request.has_header() ? "header is set again" : "chunk is not set",
          "; send one header, and then a chunk in every message");
    }
    POSENC_ASSIGN_OR_RETURN(const int64_t rows,
                            checker_.Accept(request.chunk(), *data));
    POSENC_RETURN_IF_ERROR(placement_.Accept(request, rows));
    data_ = *std::move(data);
    data_row_ = request.chunk().first_row();
    return absl::OkStatus();
  }

  absl::Status CheckComplete() const { return checker_.CheckComplete(); }
  int64_t memory_bytes() const { return table_.extra_bytes(); }

  absl::StatusOr<Frame> AnswerSome() {
    const int64_t first_row = next_row_;
    const int64_t count =
        PieceLength(first_row, checker_.next_row() - first_row);
    next_row_ = truncation_.NextKept(first_row + count);
    POSENC_ASSIGN_OR_RETURN(
        table_rows_, table_.Gather(placement_.Of(first_row, count), access_));
    const int64_t row_bytes = operation_.input_row_bytes();
    const ScatteredBytes embeddings =
        data_.Slice((first_row - data_row_) * row_bytes,
                    table_rows_.rows.size() * row_bytes);
    if (!has_unanswered_rows()) data_ = {};
    return ChunkFrame(v1::EncodeResponse::kChunkFieldNumber,
                      truncation_.ResultRowOf(first_row),
                      operation_.Apply(embeddings, table_rows_.rows));
  }

  // These two take the place of Accept() and AnswerSome(), for input that is
  // all in memory.
  absl::Status AcceptAllPositions(ByteSpan token_positions) {
    return placement_.AcceptAll(token_positions);
  }

  absl::Status WriteRows(const std::byte* embeddings, int64_t first,
                         int64_t count, std::byte* out) const {
    constexpr int64_t kLargestCache = 32 * kMiB;
    const int64_t row_bytes = operation_.result_row_bytes();
    const auto apply = truncation_.result_rows() * row_bytes > kLargestCache
                           ? &Operation::ApplyPastCache
                           : &Operation::ApplyInto;
    for (int64_t done = 0, piece = 0; done < count; done += piece) {
      const int64_t row = truncation_.InputRowOf(first + done);
      piece = PieceLength(row, count - done);
      POSENC_ASSIGN_OR_RETURN(
          const GatheredRows table,
          table_.Gather(placement_.Of(row, piece), access_));
      (operation_.*apply)(embeddings + row * operation_.input_row_bytes(),
                          table.rows, out + done * row_bytes);
    }
    return absl::OkStatus();
  }

 private:
  // How many input rows from `row` on to encode at once. The limit is in bytes
  // of the result, because concat can make rows far wider.
  int64_t PieceLength(int64_t row, int64_t at_most) const {
    return std::min({at_most, truncation_.RunFrom(row),
                     RowsPerChunk(operation_.result_row_bytes())});
  }

  Encoder(const Operation& operation, Placement placement, Table table,
          Access access, const Truncation& truncation, int64_t first_row,
          int64_t rows)
      : operation_(operation),
        placement_(std::move(placement)),
        table_(std::move(table)),
        access_(access),
        truncation_(truncation),
        checker_("chunk", operation.input_row_bytes(), first_row, rows),
        next_row_(truncation.NextKept(first_row)) {}

  Operation operation_;
  Placement placement_;
  Table table_;
  Access access_;
  Truncation truncation_;
  ChunkChecker checker_;
  ScatteredBytes data_;   // Of the last chunk, until it is answered.
  int64_t data_row_ = 0;  // Its first.
  int64_t next_row_;      // The first that is kept and not yet answered.

  // Held until the next piece has its own, so that the cache sees a block which
  // two pieces share as read once.
  GatheredRows table_rows_;
};

class EncodeWriter : public ResultWriter {
 public:
  EncodeWriter(const v1::ResultHeader& result, Encoder encoder,
               const std::byte* embeddings)
      : ResultWriter(result, *result.tensor().shape().rbegin()),
        encoder_(std::move(encoder)),
        embeddings_(embeddings) {}

  absl::Status Write(int64_t first, int64_t count,
                     std::byte* out) const override {
    return encoder_.WriteRows(embeddings_, first, count, out);
  }

 private:
  Encoder encoder_;
  const std::byte* embeddings_;
};

}  // namespace

std::unique_ptr<Job> NewEncodeJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<
      ExchangeJob<v1::EncodeRequest, v1::EncodeResponse, Encoder>>(cache);
}

absl::StatusOr<std::unique_ptr<ResultWriter>> Engine::Apply(
    const v1::EncodeHeader& header, ByteSpan embeddings,
    ByteSpan token_positions) {
  if (header.has_resume()) {
    return InvalidArgument("resume is set, but only a stream can resume");
  }
  v1::ResultHeader result;
  POSENC_ASSIGN_OR_RETURN(Encoder encoder,
                          Encoder::Create(*cache_, header, result));
  POSENC_RETURN_IF_ERROR(
      CheckBufferSize("embeddings", embeddings.size(), header.input()));
  if (header.has_token_positions()) {
    POSENC_RETURN_IF_ERROR(CheckBufferSize(
        "token_positions", token_positions.size(), header.token_positions()));
    POSENC_RETURN_IF_ERROR(encoder.AcceptAllPositions(token_positions));
  }
  return std::make_unique<EncodeWriter>(result, std::move(encoder),
                                        embeddings.data());
}

}  // namespace posenc
