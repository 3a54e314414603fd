#include "core/inspect/plot/heatmap.h"

#include <utility>

#include "core/base/status.h"
#include "core/inspect/plot/panels.h"
#include "core/inspect/plot/value_summary.h"

namespace posenc::plot {
namespace {

class Heatmap : public Figure {
 public:
  explicit Heatmap(Subject subject)
      : subject_(std::move(subject)),
        cells_(Fit::Into(subject_.rows.count, subject_.height),
               Fit::Into(subject_.columns.count, subject_.width)) {}

  int64_t memory_bytes() const override {
    return cells_.memory_bytes() +
           PanelBytes(cells_.rows().pixels() * cells_.columns().pixels());
  }

  void AddRow(absl::Span<const double> row) override {
    values_.Add(row);
    cells_.Add(row);
  }

  absl::StatusOr<std::string> Render() override {
    const Axis& rows = subject_.rows;
    const Axis& columns = subject_.columns;
    const ValueRange range = values_.ColorRange(subject_.limit);
    const std::vector<Panel> panels = {{.columns = columns,
                                        .fit = cells_.columns(),
                                        .cells = cells_.cells(),
                                        .faded = cells_.FadedColumns()}};
    POSENC_ASSIGN_OR_RETURN(
        const Body body,
        DrawPanels(
            rows, cells_.rows(), panels,
            {subject_.value_name, ColorScale::Linear(range.low, range.high)}));
    return ComposeDocument(
        subject_, body,
        absl::StrCat(cells_.rows().reduced()
                         ? ""
                         : absl::StrCat("Each row is one ", rows.noun, ". "),
                     values_.DescribeValues(range),
                     values_.DescribeNonFinite(rows, columns),
                     DescribeSmoothing(DescribeCell(rows, cells_.rows(),
                                                    columns, cells_.columns())),
                     DescribeFading(panels)));
  }

 private:
  Subject subject_;
  SmoothedCells cells_;
  ValueSummary values_;
};

}  // namespace

std::unique_ptr<Figure> NewHeatmap(Subject subject) {
  return std::make_unique<Heatmap>(std::move(subject));
}

}  // namespace posenc::plot
