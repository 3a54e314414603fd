#include "core/inspect/plot/error_map.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/inspect/plot/numbers.h"
#include "core/inspect/plot/panels.h"

namespace posenc::plot {
namespace {

// The cells of the map along one axis.
Fit MapRows(const v1::ErrorMap& map) {
  return {.count = map.rows(), .per_cell = map.rows_per_cell()};
}

Fit MapColumns(const v1::ErrorMap& map) {
  return {.count = map.channels(), .per_cell = map.channels_per_cell()};
}

// Joins whole cells, if there are too many for `max_pixels`.
Fit FitMapCells(const Fit& cells, int64_t max_pixels) {
  const Fit joined = Fit::Into(cells.cells(), max_pixels);
  return {cells.count, cells.per_cell * joined.per_cell, joined.zoom};
}

// The most that rounding to `dtype` changes a value from -1 to 1. For float64,
// the accuracy of our own tables.
double RoundingOf(v1::Dtype dtype) {
  switch (dtype) {
    case v1::DTYPE_BFLOAT16:
      return 0x1p-9;
    case v1::DTYPE_FLOAT16:
      return 0x1p-12;
    case v1::DTYPE_FLOAT64:
      return 1e-14;
    default:
      return 0x1p-25;
  }
}

class ErrorMapFigure : public Figure {
 public:
  ErrorMapFigure(Subject subject, const v1::Diagnosis& diagnosis)
      : subject_(std::move(subject)),
        map_(diagnosis.error_map()),
        precision_(diagnosis.precision()),
        is_fault_(diagnosis.verdict() == v1::VERDICT_FAULT),
        rows_(FitMapCells(MapRows(map_), subject_.height)),
        columns_(FitMapCells(MapColumns(map_), subject_.width)) {}

  int64_t memory_bytes() const override {
    return rows_.cells() * columns_.cells() * sizeof(double) +
           PanelBytes(rows_.pixels() * columns_.pixels());
  }

  void AddRow(absl::Span<const double> /*row*/) override {}

  absl::StatusOr<std::string> Render() override {
    const std::vector<double> cells = LargestErrors();
    int64_t worst = -1;
    bool has_non_finite = false;
    for (int64_t i = 0; i < std::ssize(cells); ++i) {
      if (!std::isfinite(cells[i])) {
        has_non_finite = true;
      } else if (cells[i] > (worst < 0 ? 0 : cells[worst])) {
        worst = i;
      }
    }
    const double largest = worst < 0 ? 0 : cells[worst];

    // A fixed scale, so that a correct table looks pale and two maps can be
    // compared.
    const double high = subject_.limit.value_or(std::max(largest, 1.0));
    double low = std::min(RoundingOf(precision_), high / 100);
    if (is_fault_ && largest > 0) low = std::min(low, largest / 100);

    Panel panel = {
        .columns = subject_.columns, .fit = columns_, .cells = cells};
    if (is_fault_ && largest > 10 * low) {
      panel.highlight_from = std::max(largest / 100, 10 * low);
    }
    POSENC_ASSIGN_OR_RETURN(
        const Body body,
        DrawPanels(subject_.rows, rows_, {panel},
                   {"error in the table", ColorScale::Logarithmic(low, high)}));

    std::string caption =
        worst < 0 ? "No finite value differs. "
                  : absl::StrCat("The largest error is ", FormatValue(largest),
                                 ", at ", Locate(worst), ". ");
    absl::StrAppend(&caption, "The scale is logarithmic, and errors up to ",
                    FormatValue(low), " are blank. ",
                    has_non_finite ? "Black marks NaN or infinity. " : "");
    const std::string cell =
        DescribeCell(subject_.rows, rows_, subject_.columns, columns_);
    if (!cell.empty()) {
      absl::StrAppend(&caption, "Reduced to fit: a cell stands for ", cell,
                      ", and shows their largest error, so that no single bad "
                      "value is lost.");
    }
    return ComposeDocument(subject_, body, caption);
  }

 private:
  std::vector<double> LargestErrors() const {
    const int64_t map_columns = MapColumns(map_).cells();
    const int64_t rows_joined = rows_.per_cell / map_.rows_per_cell();
    const int64_t columns_joined = columns_.per_cell / map_.channels_per_cell();
    std::vector<double> cells(rows_.cells() * columns_.cells());
    for (int i = 0; i < map_.errors_size(); ++i) {
      const float error = map_.errors(i);
      double& cell = cells[i / map_columns / rows_joined * columns_.cells() +
                           i % map_columns / columns_joined];
      cell = std::max<double>(cell,
                              std::isnan(error) ? INFINITY : std::abs(error));
    }
    return cells;
  }

  // "positions 256 to 511, channel 7".
  std::string Locate(int64_t cell) const {
    const auto along = [](const Axis& axis, const Fit& fit, int64_t index) {
      const int64_t first = index * fit.per_cell;
      const int64_t last = std::min(first + fit.per_cell, fit.count) - 1;
      if (first == last) return axis.NameOf(first);
      return absl::StrCat(axis.noun, "s ", axis.LabelOf(first), " to ",
                          axis.LabelOf(last));
    };
    return absl::StrCat(
        along(subject_.rows, rows_, cell / columns_.cells()), ", ",
        along(subject_.columns, columns_, cell % columns_.cells()));
  }

  Subject subject_;
  v1::ErrorMap map_;
  v1::Dtype precision_;
  bool is_fault_;
  Fit rows_;
  Fit columns_;
};

}  // namespace

absl::Status CheckErrorMap(const v1::Diagnosis& diagnosis) {
  if (!diagnosis.has_error_map()) {
    return InvalidArgument(
        "diagnosis.error_map is not set; set want_error_map in Diagnose, and "
        "give it a spec or a table of the same shape to compare with");
  }
  const v1::ErrorMap& map = diagnosis.error_map();
  const auto is_valid = [&](const Fit& fit) {
    return fit.count >= 1 && fit.count <= kMaxResponseBytes &&
           fit.per_cell >= 1 && fit.per_cell <= kMaxResponseBytes &&
           fit.cells() <= map.errors_size();
  };
  if (is_valid(MapRows(map)) && is_valid(MapColumns(map)) &&
      MapRows(map).cells() * MapColumns(map).cells() == map.errors_size()) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "diagnosis.error_map has ", map.errors_size(), " errors for ", map.rows(),
      " x ", map.channels(), " values in cells of ", map.rows_per_cell(), " x ",
      map.channels_per_cell(), "; send it as Diagnose returned it");
}

std::unique_ptr<Figure> NewErrorMap(Subject subject,
                                    const v1::Diagnosis& diagnosis) {
  return std::make_unique<ErrorMapFigure>(std::move(subject), diagnosis);
}

}  // namespace posenc::plot
