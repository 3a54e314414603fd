// The call Plot.

#include <algorithm>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/base/limits.h"
#include "core/engine/calls/calls.h"
#include "core/engine/calls/plot_plan.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

void AppendAsDoubles(v1::Dtype dtype, ByteSpan bytes,
                     std::vector<double>& values) {
  const int64_t size = DtypeSize(dtype);
  for (size_t at = 0; at < bytes.size(); at += size) {
    values.push_back(ElementAsDouble(dtype, &bytes[at]));
  }
}

// Straight from the plan: nobody else wants these rows in float64, so they stay
// out of the cache.
absl::StatusOr<std::vector<double>> ComputeRows(const PlottedTable& table,
                                                int64_t first, int64_t count) {
  std::vector<double> values(count * table.width);
  std::byte* const out = AsMutableBytes(values).data();
  if (const std::optional<int64_t> start = table.positions.range_start()) {
    POSENC_RETURN_IF_ERROR(
        table.encoding->FillRange(*start + first, count, table.dtype, out));
  } else {
    PositionList list = {.axes = table.positions.axes()};
    for (int64_t i = 0; i < count; ++i) {
      table.positions.AppendTo(list, first + i);
    }
    POSENC_RETURN_IF_ERROR(table.encoding->FillAt(list, table.dtype, out));
  }
  if (table.dtype == v1::DTYPE_FLOAT64) return values;
  std::vector<double> converted;
  AppendAsDoubles(table.dtype, AsBytes(values), converted);
  return converted;
}

// Feeds a figure about a chunk of doubles in each step, and then sends its SVG.
class PlotJob : public TypedJob<v1::PlotRequest> {
 public:
  explicit PlotJob(TableCache& cache) : cache_(cache) {}

  State state() const override {
    if (svg_.has_value()) {
      return sent_ < svg_->size() ? State::kHasResponse : State::kDone;
    }
    return ended_ || read_ < chunk_.size() ? State::kHasWork
                                           : State::kWantsRequest;
  }

  int64_t memory_bytes() const override { return memory_bytes_; }

  absl::Status OnRequestsEnd() override {
    if (!plan_.has_value()) return Job::OnRequestsEnd();
    ended_ = true;
    return plan_->tensor ? plan_->tensor->checker.CheckComplete()
                         : absl::OkStatus();
  }

  absl::Status Work() override {
    if (next_row_ < plan_->rows) {
      return plan_->tensor ? DrawReceivedRows() : DrawComputedRows();
    }
    if (plan_->figure->has_work()) {
      plan_->figure->Work();
      return absl::OkStatus();
    }
    POSENC_ASSIGN_OR_RETURN(svg_, plan_->figure->Render());
    plan_.reset();
    return absl::OkStatus();
  }

  absl::StatusOr<Frame> NextResponse() override {
    v1::PlotResponse response;
    response.set_svg(svg_->substr(sent_, kChunkBytes));
    sent_ += response.svg().size();
    return MessageFrame(response);
  }

 private:
  absl::Status Handle(v1::PlotRequest request) override {
    if (!plan_.has_value()) return Start(request);
    if (!plan_->tensor.has_value()) {
      return InvalidArgument(
          "a message follows the header, but that declares no tensor; declare "
          "one, or close your side");
    }
    if (request.has_header() || !request.has_chunk()) {
      return InvalidArgument(
          request.has_header() ? "header is set again" : "chunk is not set",
          "; send one header, and then a chunk in every message");
    }
    POSENC_RETURN_IF_ERROR(
        plan_->tensor->checker.Accept(request.chunk()).status());
    chunk_ = std::move(*request.mutable_chunk()->mutable_data());
    read_ = 0;
    return absl::OkStatus();
  }

  absl::Status Start(const v1::PlotRequest& request) {
    if (!request.has_header() || request.has_chunk()) {
      return InvalidArgument(request.has_header() ? "header comes with a chunk"
                                                  : "header is not set",
                             "; send the header alone in the first message");
    }
    POSENC_ASSIGN_OR_RETURN(plan_, PlotPlan::Create(cache_, request.header()));
    // A list of positions is kept twice, at up to eight times its encoded size.
    memory_bytes_ =
        plan_->figure->memory_bytes() + 16 * request.header().ByteSizeLong();
    return absl::OkStatus();
  }

  absl::Status DrawComputedRows() {
    const PlottedTable& table = *plan_->table;
    const int64_t count = std::min(plan_->rows - next_row_,
                                   RowsPerChunk(table.width * sizeof(double)));
    POSENC_ASSIGN_OR_RETURN(const std::vector<double> values,
                            ComputeRows(table, next_row_, count));
    for (int64_t i = 0; i < count; ++i) {
      plan_->figure->AddRow(
          absl::MakeSpan(values).subspan(i * table.width, table.width));
    }
    next_row_ += count;
    return absl::OkStatus();
  }

  absl::Status DrawReceivedRows() {
    const PlottedTensor& tensor = *plan_->tensor;
    const ByteSpan bytes = AsBytes(chunk_).subspan(
        read_, kChunkBytes / sizeof(double) * DtypeSize(tensor.dtype));
    read_ += bytes.size();
    AppendAsDoubles(tensor.dtype, bytes, received_);
    const int64_t count = std::ssize(received_) / tensor.width;

    std::vector<double> table;
    if (plan_->table.has_value() && count > 0) {
      POSENC_ASSIGN_OR_RETURN(table,
                              ComputeRows(*plan_->table, next_row_, count));
    }
    const int64_t table_width = plan_->table ? plan_->table->width : 0;
    std::vector<double> row(tensor.width + table_width);
    for (int64_t i = 0; i < count; ++i) {
      std::copy_n(table.begin() + i * table_width, table_width,
                  std::copy_n(received_.begin() + i * tensor.width,
                              tensor.width, row.begin()));
      plan_->figure->AddRow(row);
    }
    received_.erase(received_.begin(),
                    received_.begin() + count * tensor.width);
    next_row_ += count;
    return absl::OkStatus();
  }

  TableCache& cache_;
  std::optional<PlotPlan> plan_;
  int64_t memory_bytes_ = 0;
  int64_t next_row_ = 0;
  bool ended_ = false;

  std::string chunk_;  // The data of the last to arrive.
  size_t read_ = 0;
  std::vector<double> received_;  // Between steps, less than a position's.

  std::optional<std::string> svg_;
  size_t sent_ = 0;
};

}  // namespace

std::unique_ptr<Job> NewPlotJob(TableCache& cache, Store& /*store*/) {
  return std::make_unique<PlotJob>(cache);
}

}  // namespace posenc
