#include "core/inspect/plot/overlay.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "core/inspect/plot/numbers.h"
#include "core/inspect/plot/panels.h"
#include "core/inspect/plot/value_summary.h"
#include "core/tensor/bytes.h"

namespace posenc::plot {
namespace {

// One of the three panels.
class Layer {
 public:
  Layer(const Subject& subject, const Axis& columns)
      : columns_(columns),
        cells_(Fit::Into(subject.rows.count, subject.height),
               Fit::Into(columns.count, subject.width / 3)) {}

  const SmoothedCells& cells() const { return cells_; }

  int64_t memory_bytes() const {
    return cells_.memory_bytes() +
           PanelBytes(cells_.rows().pixels() * cells_.columns().pixels());
  }

  void Add(absl::Span<const double> row) {
    cells_.Add(row);
    for (const double value : row) {
      if (!std::isfinite(value)) continue;
      squares_ += value * value;
      ++finite_;
    }
  }

  std::string RootMeanSquare() const {
    return FormatValue(std::sqrt(squares_ / std::max<int64_t>(finite_, 1)));
  }

  Panel ToPanel(std::string heading) const {
    return {std::move(heading), columns_, cells_.columns(), cells_.cells(),
            cells_.FadedColumns()};
  }

 private:
  Axis columns_;
  SmoothedCells cells_;
  double squares_ = 0;
  int64_t finite_ = 0;
};

class Overlay : public Figure {
 public:
  Overlay(Subject subject, OverlayEncoding encoding)
      : subject_(std::move(subject)),
        encoding_(std::move(encoding)),
        embeddings_(subject_, subject_.columns),
        table_(subject_, encoding_.columns),
        result_(subject_, subject_.columns) {}

  int64_t memory_bytes() const override {
    return embeddings_.memory_bytes() + table_.memory_bytes() +
           result_.memory_bytes();
  }

  void AddRow(absl::Span<const double> row) override {
    const int64_t width = subject_.columns.count;
    const absl::Span<const double> table_row = row.subspan(width);
    scratch_.assign(row.begin(), row.begin() + width);
    for (double& value : scratch_) value *= encoding_.scale;
    embeddings_.Add(scratch_);
    embedding_values_.Add(scratch_);
    all_values_.Add(scratch_);
    table_.Add(table_row);
    all_values_.Add(table_row);

    const std::byte* const table_bytes = AsBytes(table_row).data();
    const RowsToEncode input = {v1::DTYPE_FLOAT64,
                                width,
                                encoding_.scale,
                                AsBytes(row).data(),
                                {&table_bytes, 1}};
    if (encoding_.rotation.has_value()) {
      RotateRows(input, *encoding_.rotation, AsMutableBytes(scratch_).data());
    } else {
      AddRows(input, AsMutableBytes(scratch_).data());
    }
    result_.Add(scratch_);
    all_values_.Add(scratch_);
  }

  absl::StatusOr<std::string> Render() override {
    const bool rotates = encoding_.rotation.has_value();
    const std::string scaled =
        encoding_.scale == 1 ? "" : " × " + FormatValue(encoding_.scale);
    const ValueRange range = all_values_.ColorRange(subject_.limit);
    const SmoothedCells& cells = embeddings_.cells();
    const std::vector<Panel> panels = {
        embeddings_.ToPanel("embeddings" + scaled),
        table_.ToPanel(rotates ? "RoPE table" : "+ encoding"),
        result_.ToPanel(rotates ? "rotated embeddings" : "= sum")};
    POSENC_ASSIGN_OR_RETURN(
        const Body body,
        DrawPanels(
            subject_.rows, cells.rows(), panels,
            {subject_.value_name, ColorScale::Linear(range.low, range.high)}));
    return ComposeDocument(
        subject_, body,
        absl::StrCat(
            "The panels share one scale. From left to right, their root mean "
            "squares are ",
            embeddings_.RootMeanSquare(), ", ", table_.RootMeanSquare(),
            " and ", result_.RootMeanSquare(), ". ",
            all_values_.DescribeValues(range),
            embedding_values_.DescribeNonFinite(subject_.rows,
                                                subject_.columns),
            DescribeSmoothing(DescribeCell(subject_.rows, cells.rows(),
                                           subject_.columns, cells.columns())),
            DescribeFading(panels)));
  }

 private:
  Subject subject_;
  OverlayEncoding encoding_;
  Layer embeddings_;
  Layer table_;
  Layer result_;
  ValueSummary embedding_values_;
  ValueSummary all_values_;
  std::vector<double> scratch_;
};

}  // namespace

std::unique_ptr<Figure> NewOverlay(Subject subject, OverlayEncoding encoding) {
  return std::make_unique<Overlay>(std::move(subject), std::move(encoding));
}

}  // namespace posenc::plot
