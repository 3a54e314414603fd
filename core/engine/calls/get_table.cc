// The calls GetTable and GetRows, and the engine's other ways to a table.

#include <algorithm>
#include <optional>
#include <utility>

#include "core/encodings/cache/table.h"
#include "core/engine/calls/calls.h"
#include "core/engine/calls/result.h"
#include "core/engine/engine.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// A checked request for a table. No work has been done for it yet.
struct TableQuery {
  template <typename Request>
  static absl::StatusOr<TableQuery> From(TableCache& cache,
                                         const Request& request) {
    POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const CheckedSpec> spec,
                            cache.specs().Check(request.spec()));
    return From(std::move(spec), request);
  }

  template <typename Request>
  static absl::StatusOr<TableQuery> From(
      std::shared_ptr<const CheckedSpec> spec, const Request& request) {
    POSENC_ASSIGN_OR_RETURN(const v1::Dtype dtype,
                            spec->ChooseDtype(request.dtype()));
    POSENC_ASSIGN_OR_RETURN(
        RequestedPositions positions,
        RequestedPositions::Create("positions", request.positions(),
                                   spec->signature().domain));
    v1::TensorInfo result = MakeTensorInfo(dtype, {positions.size()});
    for (const int64_t length : spec->signature().row_shape) {
      result.add_shape(length);
    }
    POSENC_RETURN_IF_ERROR(CheckResultSize(result));
    return TableQuery{std::move(spec), std::move(positions), std::move(result)};
  }

  absl::Status CheckResumeOf(const v1::GetTableRequest& request) const {
    if (!request.has_resume()) return absl::OkStatus();
    return CheckResume(request.resume(), spec->fingerprint(), positions.size());
  }

  v1::ResultHeader Header() const {
    v1::ResultHeader header = MakeResultHeader(*spec, result);
    header.set_dropped_rows(positions.dropped());
    return header;
  }

  std::shared_ptr<const CheckedSpec> spec;
  RequestedPositions positions;
  v1::TensorInfo result;
};

PositionList ListOf(const RequestedPositions& positions, int64_t first,
                    int64_t count) {
  PositionList list = {.axes = positions.axes()};
  for (int64_t i = 0; i < count; ++i) positions.AppendTo(list, first + i);
  return list;
}

// Reads the rows of a query, a chunk at a time.
class RowCursor {
 public:
  static absl::StatusOr<RowCursor> Open(TableCache& cache, TableQuery query,
                                        int64_t first_row) {
    POSENC_ASSIGN_OR_RETURN(
        Table table, Table::Open(cache, *query.spec, query.result.dtype()));
    return RowCursor(std::move(table), std::move(query.positions),
                     cache.AccessFor(*ByteSize(query.result)), first_row);
  }

  int64_t row() const { return row_; }
  int64_t memory_bytes() const { return table_.extra_bytes(); }
  bool done() const { return row_ == positions_.size(); }

  absl::StatusOr<CheckedBytes> Next() {
    const int64_t rest = positions_.size() - row_;
    POSENC_ASSIGN_OR_RETURN(
        CheckedBytes rows,
        positions_.range_start().has_value()
            ? table_.ReadRange(*positions_.range_start() + row_, rest, access_)
            : ComputeListed(std::min(rest, RowsPerChunk(table_.row_bytes()))));
    row_ += rows.bytes.size() / table_.row_bytes();
    return rows;
  }

  // The same, if the rows are at hand.
  std::optional<CheckedBytes> NextAtOnce() {
    if (!positions_.range_start().has_value()) return std::nullopt;
    std::optional<CheckedBytes> rows = table_.ReadRangeAtOnce(
        *positions_.range_start() + row_, positions_.size() - row_, access_);
    if (rows.has_value()) row_ += rows->bytes.size() / table_.row_bytes();
    return rows;
  }

 private:
  RowCursor(Table table, RequestedPositions positions, Access access,
            int64_t row)
      : table_(std::move(table)),
        positions_(std::move(positions)),
        access_(access),
        row_(row) {}

  absl::StatusOr<CheckedBytes> ComputeListed(int64_t count) const {
    POSENC_ASSIGN_OR_RETURN(SharedBytes rows,
                            table_.Compute(ListOf(positions_, row_, count)));
    return CheckedBytes::Of(std::move(rows));
  }

  Table table_;
  RequestedPositions positions_;
  Access access_;
  int64_t row_;
};

class GetTableJob : public TypedJob<v1::GetTableRequest> {
 public:
  explicit GetTableJob(TableCache& cache) : cache_(cache) {}

  State state() const override {
    if (!cursor_.has_value()) return State::kWantsRequest;
    return header_ || !cursor_->done() ? State::kHasResponse : State::kDone;
  }

  int64_t memory_bytes() const override {
    return cursor_.has_value() ? cursor_->memory_bytes() : 0;
  }

  absl::StatusOr<Frame> NextResponse() override {
    if (header_.has_value()) return *std::exchange(header_, std::nullopt);
    const int64_t first_row = cursor_->row();
    POSENC_ASSIGN_OR_RETURN(CheckedBytes rows, cursor_->Next());
    return ChunkFrame(v1::GetTableResponse::kChunkFieldNumber, first_row,
                      std::move(rows));
  }

  std::optional<Frame> NextResponseAtOnce() override {
    if (header_.has_value()) return std::exchange(header_, std::nullopt);
    const int64_t first_row = cursor_->row();
    std::optional<CheckedBytes> rows = cursor_->NextAtOnce();
    if (!rows.has_value()) return std::nullopt;
    return ChunkFrame(v1::GetTableResponse::kChunkFieldNumber, first_row,
                      *std::move(rows));
  }

 private:
  absl::Status Handle(v1::GetTableRequest request) override {
    POSENC_ASSIGN_OR_RETURN(TableQuery query,
                            TableQuery::From(cache_, request));
    POSENC_RETURN_IF_ERROR(query.CheckResumeOf(request));
    v1::GetTableResponse response;
    *response.mutable_header() = query.Header();
    header_ = MessageFrame(response);
    POSENC_ASSIGN_OR_RETURN(cursor_,
                            RowCursor::Open(cache_, std::move(query),
                                            request.resume().first_row()));
    return absl::OkStatus();
  }

  TableCache& cache_;
  std::optional<Frame> header_;  // Until it is sent.
  std::optional<RowCursor> cursor_;
};

class GetRowsJob : public TypedJob<v1::GetRowsRequest> {
 public:
  explicit GetRowsJob(TableCache& cache) : cache_(cache) {}

  State state() const override { return state_; }

  bool TakesAtOnce(int64_t request_bytes) const override {
    return request_bytes <= kMaxRequestBytesAtOnce;
  }

  absl::StatusOr<Frame> NextResponse() override {
    POSENC_ASSIGN_OR_RETURN(TableQuery query,
                            TableQuery::From(cache_, request_));
    if (ElementCount(query.result.shape()) > kMaxGetRowsValues) {
      return InvalidArgument("the result would be ",
                             FormatTensorInfo(query.result),
                             ", past GetRows' limit of ", kMaxGetRowsValues,
                             " values; use GetTable");
    }
    v1::ResultHeader header = query.Header();
    POSENC_ASSIGN_OR_RETURN(RowCursor cursor,
                            RowCursor::Open(cache_, std::move(query), 0));
    std::string data;
    while (!cursor.done()) {
      POSENC_ASSIGN_OR_RETURN(const CheckedBytes rows, cursor.Next());
      absl::StrAppend(&data, AsText(rows.bytes.span()));
    }
    return Answer(std::move(header), AsBytes(data));
  }

  // A short range within one cached block. Any error is left to NextResponse().
  std::optional<Frame> NextResponseAtOnce() override {
    if (!request_.positions().has_range() || request_.as_numbers()) {
      return std::nullopt;
    }
    std::shared_ptr<const CheckedSpec> spec =
        cache_.specs().Find(request_.spec());
    if (spec == nullptr) return std::nullopt;
    const absl::StatusOr<TableQuery> query = TableQuery::From(spec, request_);
    if (!query.ok()) return std::nullopt;
    const int64_t bytes = *ByteSize(query->result);
    if (bytes == 0 || bytes > kMaxBytesAtOnce) return std::nullopt;

    const int64_t first = *query->positions.range_start();
    const int64_t count = query->positions.size();
    const std::optional<Table> table =
        Table::OpenAtOnce(cache_, *spec, query->result.dtype());
    if (!table || table->RowsInRange(first, count) < count) return std::nullopt;
    const std::optional<CheckedBytes> rows =
        table->ReadRangeAtOnce(first, count, cache_.AccessFor(bytes));
    if (!rows.has_value()) return std::nullopt;
    return Answer(query->Header(), rows->bytes.span());
  }

 private:
  static constexpr int64_t kMaxRequestBytesAtOnce = 2 * kKiB;

  absl::Status Handle(v1::GetRowsRequest request) override {
    request_ = std::move(request);
    state_ = State::kHasResponse;
    return absl::OkStatus();
  }

  Frame Answer(v1::ResultHeader header, ByteSpan rows) {
    state_ = State::kDone;
    const v1::Dtype dtype = header.tensor().dtype();
    v1::GetRowsResponse response;
    *response.mutable_header() = std::move(header);
    if (request_.as_numbers()) {
      for (size_t at = 0; at < rows.size(); at += DtypeSize(dtype)) {
        response.add_numbers(ElementAsDouble(dtype, &rows[at]));
      }
    } else {
      response.mutable_chunk()->set_checksum(Checksum(rows));
      response.mutable_chunk()->set_data(absl::StrCat(AsText(rows)));
    }
    return MessageFrame(response);
  }

  TableCache& cache_;
  v1::GetRowsRequest request_;
  State state_ = State::kWantsRequest;
};

class TableWriter : public ResultWriter {
 public:
  TableWriter(TableQuery query, std::shared_ptr<const Encoding> plan)
      : ResultWriter(query.Header(),
                     ElementCount(query.spec->signature().row_shape)),
        positions_(std::move(query.positions)),
        plan_(std::move(plan)) {}

  absl::Status Write(int64_t first, int64_t count,
                     std::byte* out) const override {
    const v1::Dtype dtype = header().tensor().dtype();
    const std::optional<int64_t> start = positions_.range_start();
    return start.has_value()
               ? plan_->FillRange(*start + first, count, dtype, out)
               : plan_->FillAt(ListOf(positions_, first, count), dtype, out);
  }

 private:
  RequestedPositions positions_;
  std::shared_ptr<const Encoding> plan_;
};

}  // namespace

std::unique_ptr<Job> NewGetTableJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<GetTableJob>(cache);
}

std::unique_ptr<Job> NewGetRowsJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<GetRowsJob>(cache);
}

absl::StatusOr<std::unique_ptr<ResultWriter>> Engine::FillTable(
    const v1::GetTableRequest& request) {
  POSENC_ASSIGN_OR_RETURN(TableQuery query, TableQuery::From(*cache_, request));
  POSENC_RETURN_IF_ERROR(query.CheckResumeOf(request));
  POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const Encoding> plan,
                          cache_->GetPlan(*query.spec));
  return std::make_unique<TableWriter>(std::move(query), std::move(plan));
}

absl::StatusOr<int64_t> Engine::CacheBytesFor(
    const v1::GetTableRequest& request) {
  POSENC_ASSIGN_OR_RETURN(TableQuery query, TableQuery::From(*cache_, request));
  const int64_t bytes = *ByteSize(query.result);
  POSENC_ASSIGN_OR_RETURN(const RowCursor cursor,
                          RowCursor::Open(*cache_, std::move(query), 0));
  return bytes + cursor.memory_bytes();
}

absl::Status Engine::Warm(const v1::GetTableRequest& request,
                          absl::FunctionRef<bool()> should_stop) {
  POSENC_ASSIGN_OR_RETURN(TableQuery query, TableQuery::From(*cache_, request));
  POSENC_ASSIGN_OR_RETURN(RowCursor cursor,
                          RowCursor::Open(*cache_, std::move(query), 0));
  while (!cursor.done() && !should_stop()) {
    POSENC_RETURN_IF_ERROR(cursor.Next().status());
  }
  return absl::OkStatus();
}

}  // namespace posenc
