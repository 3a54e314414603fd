#include "core/engine/calls/plot_plan.h"

#include <algorithm>
#include <utility>

#include "core/base/status.h"
#include "core/engine/calls/plot_header.h"
#include "core/engine/calls/plot_labels.h"
#include "core/engine/calls/received_tensor.h"
#include "core/inspect/plot/error_map.h"
#include "core/inspect/plot/heatmap.h"
#include "core/inspect/plot/numbers.h"
#include "core/inspect/plot/overlay.h"
#include "core/inspect/plot/similarity.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// Works through a normalized header. Every check comes before the spec is
// planned.
class PlotPlanner {
 public:
  PlotPlanner(TableCache& cache, v1::PlotHeader header)
      : cache_(cache),
        header_(std::move(header)),
        subject_{.title = PlotTitle(header_),
                 .width = header_.width(),
                 .height = header_.height()} {
    if (header_.has_limit()) subject_.limit = header_.limit();
  }

  absl::StatusOr<PlotPlan> Run() && {
    if (header_.has_diagnosis()) {
      POSENC_RETURN_IF_ERROR(PlanErrorMap());
      return std::move(plan_);
    }
    if (header_.has_tensor()) POSENC_RETURN_IF_ERROR(PlanTensor());
    if (header_.has_spec()) {
      POSENC_RETURN_IF_ERROR(PlanTable());
    } else {
      POSENC_RETURN_IF_ERROR(
          CheckPositions({.axes = ListAxes(header_.positions())}).status());
    }
    plan_.rows = shape_.rows;
    subject_.rows = PlotRows(spec(), header_.positions(), shape_.rows);
    subject_.rows.words = {header_.words().begin(), header_.words().end()};
    POSENC_ASSIGN_OR_RETURN(plan_.figure, NewFigure());
    return std::move(plan_);
  }

 private:
  static int ListAxes(const v1::Positions& positions) {
    return std::max({1, positions.integers().axes(), positions.reals().axes()});
  }

  const v1::EncodingSpec& spec() const { return encoding_.spec(); }

  absl::Status PlanErrorMap() {
    const v1::Diagnosis& diagnosis = header_.diagnosis();
    POSENC_RETURN_IF_ERROR(plot::CheckErrorMap(diagnosis));
    const v1::ErrorMap& map = diagnosis.error_map();
    // Rows and not positions, because the findings count in rows.
    subject_.rows = plot::Axis::Of("row", map.rows());
    subject_.columns = plot::Axis::Of("channel", map.channels());
    constexpr size_t kMaxSummaryBytes = 2000;
    subject_.description = absl::StrCat(
        header_.tensor_name(), header_.tensor_name().empty() ? "" : ": ",
        diagnosis.summary().substr(0, kMaxSummaryBytes));
    plan_.figure = plot::NewErrorMap(std::move(subject_), diagnosis);
    return absl::OkStatus();
  }

  absl::Status PlanTensor() {
    const v1::TensorInfo& info = header_.tensor();
    POSENC_ASSIGN_OR_RETURN(shape_, PlottedShape::Of(info));
    if (!header_.words().empty() && header_.words_size() != shape_.rows) {
      return InvalidArgument("words has ", header_.words_size(),
                             " entries, but the tensor has ", shape_.rows,
                             " rows; give one for each row");
    }
    POSENC_ASSIGN_OR_RETURN(ChunkChecker checker, ExpectRows("tensor", info));
    plan_.tensor = {std::move(checker), info.dtype(), shape_.width};
    subject_.columns = PlotColumns({}, shape_);
    subject_.description = absl::StrCat(
        header_.tensor_name(), header_.tensor_name().empty() ? "" : ", ",
        FormatTensorInfo(info), ". ");
    if (header_.positions().kind_case() == v1::Positions::KIND_NOT_SET) {
      header_.mutable_positions()->mutable_range()->set_length(shape_.rows);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<RequestedPositions> CheckPositions(PositionDomain domain) {
    // Every row of a tensor is drawn, so each needs its position.
    if (plan_.tensor.has_value()) domain.truncates = false;
    POSENC_ASSIGN_OR_RETURN(
        RequestedPositions positions,
        RequestedPositions::Create("positions", header_.positions(), domain));
    if (plan_.tensor.has_value() && positions.size() != shape_.rows) {
      return InvalidArgument("positions has ", positions.size(),
                             " entries, but the tensor has ", shape_.rows,
                             " rows; give one for each row");
    }
    return positions;
  }

  absl::Status PlanTable() {
    POSENC_ASSIGN_OR_RETURN(
        const CheckedSpec checked,
        CheckedSpec::Create(header_.spec(), cache_.store()));
    *encoding_.mutable_spec() = checked.normalized();
    const Signature& signature = checked.signature();
    POSENC_ASSIGN_OR_RETURN(RequestedPositions positions,
                            CheckPositions(signature.domain));
    table_shape_ = {positions.size(), ElementCount(signature.row_shape),
                    spec().has_rotary()};
    POSENC_RETURN_IF_ERROR(table_shape_.CheckSize("the table"));
    if (plan_.tensor.has_value()) {
      POSENC_RETURN_IF_ERROR(CheckEncodingFits());
    } else {
      shape_ = table_shape_;
      subject_.columns = PlotColumns(spec(), shape_);
      subject_.value_name = PlotValueName(spec());
    }
    subject_.description += checked.Summary();
    if (positions.dropped() > 0) {
      absl::StrAppend(&subject_.description, " Left out: ",
                      plot::FormatCount(positions.dropped(), "position"),
                      " past its end.");
    }
    POSENC_ASSIGN_OR_RETURN(std::shared_ptr<const Encoding> encoding,
                            cache_.GetPlan(checked));
    plan_.table = {
        std::move(encoding), std::move(positions),
        signature.integer_valued ? v1::DTYPE_INT64 : v1::DTYPE_FLOAT64,
        table_shape_.width};
    return absl::OkStatus();
  }

  absl::Status CheckEncodingFits() const {
    if (IsAttentionBias(spec())) {
      return InvalidArgument(
          "spec is an attention bias, which is not applied to embeddings; draw "
          "its heatmap or its waves");
    }
    const int64_t width =
        spec().has_rotary() ? spec().rotary().head_dim() : table_shape_.width;
    if (!shape_.is_rotary && shape_.width == width) return absl::OkStatus();
    return InvalidArgument("tensor has the shape ",
                           FormatShape(header_.tensor().shape()),
                           "; for this spec, give the embeddings of one "
                           "sequence as [positions, ",
                           width, "]");
  }

  plot::OverlayEncoding Overlaid() const {
    plot::OverlayEncoding overlaid = {
        .columns = PlotColumns(spec(), table_shape_),
        .scale = header_.has_scale() ? header_.scale() : 1};
    if (spec().has_rotary()) {
      const v1::RotarySpec& rotary = spec().rotary();
      overlaid.rotation = Rotation::Of(rotary);
    }
    return overlaid;
  }

  absl::StatusOr<std::unique_ptr<plot::Figure>> NewFigure() {
    if (header_.kind() == v1::PLOT_KIND_HEATMAP) {
      return plot::NewHeatmap(std::move(subject_));
    }
    if (header_.kind() == v1::PLOT_KIND_SIMILARITY) {
      return plot::NewSimilarity(std::move(subject_));
    }
    if (header_.kind() == v1::PLOT_KIND_OVERLAY) {
      return plot::NewOverlay(std::move(subject_), Overlaid());
    }
    if (plan_.table.has_value()) plan_.table->encoding->Describe(encoding_);
    POSENC_ASSIGN_OR_RETURN(std::vector<plot::Wave> waves,
                            ChooseWaves(header_, shape_, encoding_));
    return plot::NewWaves(std::move(subject_), std::move(waves));
  }

  TableCache& cache_;
  v1::PlotHeader header_;
  plot::Subject subject_;
  PlottedShape shape_;  // Of the tensor, or without one, of the table.
  PlottedShape table_shape_;
  v1::EncodingDescription encoding_;
  PlotPlan plan_;
};

}  // namespace

absl::StatusOr<PlotPlan> PlotPlan::Create(TableCache& cache,
                                          const v1::PlotHeader& header) {
  POSENC_ASSIGN_OR_RETURN(v1::PlotHeader normalized,
                          NormalizePlotHeader(header));
  return PlotPlanner(cache, std::move(normalized)).Run();
}

}  // namespace posenc
