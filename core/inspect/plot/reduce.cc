#include "core/inspect/plot/reduce.h"

#include <cmath>
#include <limits>

#include "absl/algorithm/container.h"

namespace posenc::plot {
namespace {

// The cubic B-spline, which is zero from 2 on.
double Spline(double x) {
  const double outer = std::max(0.0, 2 - std::abs(x));
  const double inner = std::max(0.0, 1 - std::abs(x));
  return (outer * outer * outer - 4 * inner * inner * inner) / 6;
}

double FiniteMagnitude(double value) {
  return std::isfinite(value) ? std::abs(value) : 0;
}

}  // namespace

Fit Fit::Into(int64_t count, int64_t max_pixels) {
  constexpr int64_t kMaxZoom = 64;
  Fit fit = {.count = count, .per_cell = (count + max_pixels - 1) / max_pixels};
  fit.zoom = std::min(max_pixels / fit.cells(), kMaxZoom);
  return fit;
}

void Smoother::Add(absl::Span<const double> row, Emit emit) {
  if (!rows_.reduced()) {
    emit(row);
    return;
  }
  Accumulate(row);
  const bool last = ++next_row_ == rows_.count;
  const int64_t complete =
      last ? rows_.cells() : next_row_ / rows_.per_cell - kRadius;
  while (next_cell_ < complete) Close(open_[next_cell_++ % kOpenCells], emit);
  if (last) next_row_ = next_cell_ = 0;
}

void Smoother::Accumulate(absl::Span<const double> row) {
  // With knots 1.5 cells apart, the response at the Nyquist frequency (half a
  // cycle per cell) is sinc(0.75)^4 = 0.8%, and less beyond.
  constexpr double kKnots = kRadius / 2.0;
  const bool finite =
      absl::c_all_of(row, [](double value) { return std::isfinite(value); });
  const int64_t own = next_row_ / rows_.per_cell;
  const double at = (next_row_ + 0.5) / rows_.per_cell - 0.5;
  const int64_t end = std::min(own + kRadius + 1, rows_.cells());
  for (int64_t index = std::max<int64_t>(own - kRadius, 0); index < end;
       ++index) {
    // A cell's weights add up to 3/4, so no sum overflows.
    const double weight = Spline((at - index) / kKnots) / (2 * rows_.per_cell);
    OpenCell& cell = open_[index % kOpenCells];
    cell.sums.resize(width_);
    cell.missing_weights.resize(width_);
    cell.weight += weight;
    if (finite) {
      for (int64_t i = 0; i < width_; ++i) cell.sums[i] += weight * row[i];
      continue;
    }
    for (int64_t i = 0; i < width_; ++i) {
      if (std::isfinite(row[i])) {
        cell.sums[i] += weight * row[i];
      } else {
        cell.missing_weights[i] += index == own ? NAN : weight;
      }
    }
  }
}

void Smoother::Close(OpenCell& cell, Emit emit) {
  constexpr double kLargest = std::numeric_limits<double>::max();
  for (int64_t i = 0; i < width_; ++i) {
    cell.sums[i] =
        std::clamp(cell.sums[i] / (cell.weight - cell.missing_weights[i]),
                   -kLargest, kLargest);
  }
  emit(cell.sums);
  cell.weight = 0;
  cell.sums.clear();
  cell.missing_weights.clear();
}

void SmoothedCells::Add(absl::Span<const double> row) {
  cells_.reserve(rows_.cells() * columns_.cells());
  magnitudes_.resize(columns_.count);
  const double weight = 1.0 / rows_.count;
  for (int64_t i = 0; i < columns_.count; ++i) {
    magnitudes_[i] += weight * FiniteMagnitude(row[i]);
  }
  down_.Add(row, [&](absl::Span<const double> smoothed) {
    for (const double& value : smoothed) {
      across_.Add({&value, 1}, [&](absl::Span<const double> cell) {
        cells_.push_back(cell[0]);
      });
    }
  });
}

std::vector<bool> SmoothedCells::FadedColumns() const {
  std::vector<bool> faded(columns_.cells());
  for (int64_t column = 0; column < columns_.cells(); ++column) {
    const auto own =
        absl::MakeSpan(magnitudes_)
            .subspan(column * columns_.per_cell, columns_.per_cell);
    double before = 0;
    for (const double magnitude : own) before += magnitude / own.size();
    double after = 0;
    for (int64_t row = 0; row < rows_.cells(); ++row) {
      // A NaN cell is drawn black, so it does not count as faded.
      const double cell = cells_[row * columns_.cells() + column];
      after += (std::isfinite(cell) ? std::abs(cell) : before) / rows_.cells();
    }
    faded[column] = after < before / 4;
  }
  return faded;
}

}  // namespace posenc::plot
