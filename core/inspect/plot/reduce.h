// Downsamples a table that has more values than the figure has pixels, without
// aliasing.

#ifndef POSENC_CORE_INSPECT_PLOT_REDUCE_H_
#define POSENC_CORE_INSPECT_PLOT_REDUCE_H_

#include <algorithm>
#include <array>
#include <cstdint>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/types/span.h"

namespace posenc::plot {

// How the entries of one axis become cells, and the cells pixels. Both ratios
// are integers, because cells of unequal size would show as stripes.
struct Fit {
  // `count` is positive.
  static Fit Into(int64_t count, int64_t max_pixels);

  bool reduced() const { return per_cell > 1; }
  int64_t cells() const { return (count + per_cell - 1) / per_cell; }
  int64_t pixels() const { return cells() * zoom; }

  int64_t count = 1;
  int64_t per_cell = 1;  // The last cell may have fewer.
  int64_t zoom = 1;      // Pixels per cell.
};

// A streaming low-pass filter that reduces rows to cells. It holds seven cells
// at a time.
//
// Taking every nth row would alias a high frequency to a low one, and a plain
// mean of each cell's rows would still leave up to 64% of it. So a cell is a
// mean over six cells' rows, weighted by a cubic B-spline. Under 1% is left of
// any frequency above the cells' Nyquist limit. No weight is negative, so an
// edge does not ring.
//
// A value that is not finite makes its own cell NaN, and is left out of the
// others.
class Smoother {
 public:
  using Emit = absl::FunctionRef<void(absl::Span<const double> cell)>;

  // Allocates nothing before the first row.
  Smoother(const Fit& rows, int64_t width) : rows_(rows), width_(width) {}

  int64_t memory_bytes() const {
    return (2 * kOpenCells + 1) * width_ * sizeof(double);
  }

  // Takes the next row, and emits the cells that it completes. After the last
  // row it is ready for another table.
  void Add(absl::Span<const double> row, Emit emit);

 private:
  static constexpr int kRadius = 3;  // In cells, to each side.
  static constexpr int kOpenCells = 2 * kRadius + 1;

  struct OpenCell {
    double weight = 0;
    std::vector<double> sums;
    std::vector<double> missing_weights;  // NaN makes the result NaN.
  };

  void Accumulate(absl::Span<const double> row);
  void Close(OpenCell& cell, Emit emit);

  Fit rows_;
  int64_t width_;
  int64_t next_row_ = 0;
  int64_t next_cell_ = 0;  // To be emitted.
  std::array<OpenCell, kOpenCells> open_;
};

// The cells of a heatmap, filled row by row: a Smoother along each axis.
class SmoothedCells {
 public:
  SmoothedCells(const Fit& rows, const Fit& columns)
      : rows_(rows),
        columns_(columns),
        down_(rows, columns.count),
        across_(columns, 1) {}

  const Fit& rows() const { return rows_; }
  const Fit& columns() const { return columns_; }

  int64_t memory_bytes() const {
    return down_.memory_bytes() +
           (rows_.cells() * columns_.cells() + columns_.count) * sizeof(double);
  }

  void Add(absl::Span<const double> row);

  // Row-major, and complete after the last row.
  absl::Span<const double> cells() const { return cells_; }

  // For each column of cells: whether smoothing removed more than three
  // quarters of its mean magnitude, so that it could be mistaken for zeros.
  std::vector<bool> FadedColumns() const;

 private:
  Fit rows_;
  Fit columns_;
  Smoother down_;
  Smoother across_;
  std::vector<double> cells_;
  std::vector<double> magnitudes_;  // The mean of each column of the table.
};

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_REDUCE_H_
