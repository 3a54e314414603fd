#include "core/inspect/plot/similarity.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "core/base/status.h"
#include "core/inspect/plot/numbers.h"
#include "core/inspect/plot/panels.h"
#include "core/inspect/plot/value_summary.h"

namespace posenc::plot {
namespace {

// Bounds both the memory and the work: a very wide table gets fewer cells.
constexpr int64_t kMaxKeptValues = int64_t{1} << 24;

constexpr int64_t kProductsPerStep = int64_t{1} << 26;

// Scales `row` to length 1. Returns false, and leaves it, if it is all zeros.
// One value that is not finite makes all of them NaN.
bool Normalize(std::vector<double>& row) {
  double largest = 0;
  for (const double value : row) largest = std::max(largest, std::abs(value));
  if (absl::c_all_of(row, [](double value) { return value == 0; })) {
    return false;
  }
  double squares = 0;
  for (double& value : row) {
    value /= largest;
    squares += value * value;
  }
  const double factor = 1 / std::sqrt(squares);
  for (double& value : row) value *= factor;
  return true;
}

// With U for the unit rows and W for the Smoother, the smoothed matrix
// W (U U') W' equals (W U) (W U)'. So the rows are smoothed as they come, and
// the matrix of all pairs is never formed.
class Similarity : public Figure {
 public:
  explicit Similarity(Subject subject)
      : subject_(std::move(subject)),
        width_(subject_.columns.count),
        fit_(Fit::Into(subject_.rows.count,
                       std::min({subject_.width, subject_.height,
                                 kMaxKeptValues / width_}))),
        side_(fit_.cells()),
        smoother_(fit_, width_) {}

  int64_t memory_bytes() const override {
    return smoother_.memory_bytes() + side_ * width_ * sizeof(float) +
           side_ * side_ * (sizeof(float) + sizeof(double)) +
           PanelBytes(fit_.pixels() * fit_.pixels());
  }

  void AddRow(absl::Span<const double> row) override {
    values_.Add(row);
    unit_.assign(row.begin(), row.end());
    if (!Normalize(unit_)) ++zero_rows_;
    by_channel_.resize(side_ * width_);
    smoother_.Add(unit_, [&](absl::Span<const double> cell) {
      for (int64_t i = 0; i < width_; ++i) {
        by_channel_[i * side_ + next_cell_] = static_cast<float>(cell[i]);
      }
      ++next_cell_;
    });
  }

  bool has_work() const override { return next_channel_ < width_; }

  // Adds some channels' products to the lower triangle.
  void Work() override {
    products_.resize(side_ * side_);
    const int64_t end =
        std::min(width_, next_channel_ + kProductsPerStep / (side_ * side_));
    for (int64_t row = 0; row < side_; ++row) {
      float* const sums = &products_[row * side_];
      for (int64_t channel = next_channel_; channel < end; ++channel) {
        const float* const values = &by_channel_[channel * side_];
        const float own = values[row];
        for (int64_t i = 0; i <= row; ++i) sums[i] += own * values[i];
      }
    }
    next_channel_ = end;
  }

  absl::StatusOr<std::string> Render() override {
    std::vector<double> cells(side_ * side_);
    for (int64_t row = 0; row < side_; ++row) {
      for (int64_t i = 0; i <= row; ++i) {
        cells[row * side_ + i] = cells[i * side_ + row] =
            products_[row * side_ + i];
      }
    }
    const double end = subject_.limit.value_or(1);
    const bool has_negatives =
        absl::c_any_of(cells, [&](double cell) { return cell < -end / 256; });
    POSENC_ASSIGN_OR_RETURN(
        const Body body,
        DrawPanels(subject_.rows, fit_,
                   {{.columns = subject_.rows, .fit = fit_, .cells = cells}},
                   {"cosine similarity",
                    ColorScale::Linear(has_negatives ? -end : 0, end)}));
    return ComposeDocument(subject_, body, Caption());
  }

 private:
  std::string Caption() const {
    const Axis& rows = subject_.rows;
    return absl::StrCat(
        "Each cell compares the rows of two ", rows.noun,
        "s: 1 if they point the same way, and 0 if at right angles. ",
        zero_rows_ == 0
            ? ""
            : absl::StrCat("Zeros have no direction, so ",
                           FormatCount(zero_rows_, "row"), " of them count",
                           zero_rows_ == 1 ? "s" : "", " as 0. "),
        values_.DescribeNonFinite(rows, subject_.columns),
        DescribeSmoothing(DescribeCell(rows, fit_, rows, fit_)));
  }

  Subject subject_;
  int64_t width_;
  Fit fit_;
  int64_t side_;
  Smoother smoother_;
  ValueSummary values_;
  int64_t zero_rows_ = 0;
  std::vector<double> unit_;

  std::vector<float> by_channel_;  // W U, transposed: [width_, side_].
  int64_t next_cell_ = 0;
  std::vector<float> products_;  // [side_, side_].
  int64_t next_channel_ = 0;
};

}  // namespace

std::unique_ptr<Figure> NewSimilarity(Subject subject) {
  return std::make_unique<Similarity>(std::move(subject));
}

}  // namespace posenc::plot
