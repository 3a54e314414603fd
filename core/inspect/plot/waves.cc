#include "core/inspect/plot/waves.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/inspect/plot/numbers.h"
#include "core/inspect/plot/reduce.h"
#include "core/inspect/plot/value_summary.h"

namespace posenc::plot {
namespace {

constexpr absl::string_view kNonFiniteColor = "#000000";

// The values of one wave in one cell. The two are NaN if none is finite.
struct Extent {
  double low = NAN;
  double high = NAN;
  bool has_non_finite = false;
};

// Fills the gaps between crests, and between troughs, that are under five cells
// apart. Such gaps would make a moire pattern with the pixels. Slopes and
// spikes stay as they are.
std::vector<Extent> CloseGaps(absl::Span<const Extent> cells) {
  const auto spread = [](absl::Span<const Extent> from, bool outwards) {
    constexpr int64_t kRadius = 2;
    std::vector<Extent> to(from.begin(), from.end());
    for (int64_t i = 0; i < std::ssize(to); ++i) {
      const int64_t first = std::max<int64_t>(i - kRadius, 0);
      for (const Extent& near : from.subspan(first, i + kRadius + 1 - first)) {
        if ((near.low < to[i].low) == outwards) to[i].low = near.low;
        if ((near.high > to[i].high) == outwards) to[i].high = near.high;
      }
    }
    return to;
  };
  return spread(spread(cells, /*outwards=*/true), /*outwards=*/false);
}

// Draws one wave in its box.
class Strip {
 public:
  Strip(Svg& svg, const Box& box, const ValueRange& range, const Fit& fit)
      : svg_(svg), box_(box), range_(range), fit_(fit) {}

  void DrawScale() {
    std::vector<double> values = NiceTicks(
        range_.low, range_.high, (range_.high - range_.low) * 24 / box_.height);
    if (values.size() < 2) values = {range_.low, range_.high};
    for (const double value : values) {
      svg_.Line({box_.x - 4, Y(value)}, {box_.right(), Y(value)},
                value == 0 ? kBorderColor : kGridColor);
      svg_.Text({box_.x - 8, Y(value)}, FormatValue(value),
                {.role = "y-tick", .anchor = Anchor::kEnd});
    }
  }

  void DrawWave(absl::Span<const Extent> cells) {
    int64_t first = 0;
    for (int64_t i = 0; i <= std::ssize(cells); ++i) {
      if (i < std::ssize(cells) && !std::isnan(cells[i].low)) continue;
      if (i > first) DrawRun(first, cells.subspan(first, i - first));
      first = i + 1;
    }
    for (int64_t i = 0; i < std::ssize(cells); ++i) {
      if (!cells[i].has_non_finite) continue;
      svg_.Curve("non-finite", {{X(i), box_.y}, {X(i), box_.bottom()}},
                 kNonFiniteColor);
    }
  }

 private:
  double X(int64_t cell) const {
    return box_.x + (cell + 0.5) / fit_.cells() * box_.width;
  }

  double Y(double value) const {
    return box_.y + (range_.high - std::clamp(value, range_.low, range_.high)) /
                        (range_.high - range_.low) * box_.height;
  }

  // Consecutive cells that all have a finite value.
  void DrawRun(int64_t first, absl::Span<const Extent> run) {
    std::vector<Point> points;
    if (fit_.reduced()) {
      const std::vector<Extent> band = CloseGaps(run);
      for (int64_t i = 0; i < std::ssize(band); ++i) {
        points.push_back({X(first + i), Y(band[i].high)});
      }
      for (int64_t i = std::ssize(band) - 1; i >= 0; --i) {
        points.push_back({X(first + i), Y(band[i].low)});
      }
      svg_.Area("band", points, kCurveColor);
    } else {
      for (int64_t i = 0; i < std::ssize(run); ++i) {
        points.push_back({X(first + i), Y(run[i].low)});
      }
      svg_.Curve("wave", points, kCurveColor);
    }
    if (fit_.zoom >= 6 || run.size() == 1) {
      for (const Point& point : points) svg_.Dot(point, kCurveColor);
    }
  }

  Svg& svg_;
  Box box_;
  ValueRange range_;
  Fit fit_;
};

class WavesFigure : public Figure {
 public:
  WavesFigure(Subject subject, std::vector<Wave> waves)
      : subject_(std::move(subject)),
        waves_(std::move(waves)),
        fit_(Fit::Into(subject_.rows.count, subject_.width)) {}

  // Most of it is the text of the points, and its copies.
  int64_t memory_bytes() const override {
    return waves_.size() * fit_.cells() * kKiB / 2;
  }

  void AddRow(absl::Span<const double> row) override {
    extents_.resize(waves_.size() * fit_.cells());
    const int64_t cell = next_row_++ / fit_.per_cell;
    for (size_t i = 0; i < waves_.size(); ++i) {
      const double value = row[waves_[i].column];
      values_.Add({&value, 1});
      Extent& extent = extents_[i * fit_.cells() + cell];
      if (std::isfinite(value)) {
        extent.low = std::fmin(extent.low, value);
        extent.high = std::fmax(extent.high, value);
      } else {
        extent.has_non_finite = true;
      }
    }
  }

  absl::StatusOr<std::string> Render() override {
    constexpr double kHeadingHeight = 24;
    constexpr double kStripGap = 12;
    const ValueRange range = values_.FullRange(subject_.limit);
    const int64_t strip_height =
        std::min<int64_t>(subject_.height / std::ssize(waves_), 200);
    Body body;
    Box box = {
        .x = std::ceil(30 + std::max(TextWidth(FormatValue(range.low)),
                                     TextWidth(FormatValue(range.high)))),
        .width = static_cast<double>(subject_.width),
        .height = static_cast<double>(strip_height)};
    for (size_t i = 0; i < waves_.size(); ++i) {
      box.y = body.height + kHeadingHeight;
      body.svg.Text({box.x, box.y - 14}, waves_[i].heading,
                    {.role = "heading", .bold = true});
      Strip strip(body.svg, box, range, fit_);
      strip.DrawScale();
      strip.DrawWave(
          {&extents_[i * fit_.cells()], static_cast<size_t>(fit_.cells())});
      body.height = box.bottom() + kStripGap;
    }
    body.svg.Text(
        {6, body.height / 2}, subject_.value_name,
        {.role = "y-title", .anchor = Anchor::kMiddle, .upward = true});
    box.height += kStripGap / 2;
    body.svg.Line({box.x, box.bottom()}, {box.right(), box.bottom()},
                  kAxisColor);
    DrawBottomAxis(body.svg, subject_.rows, box, fit_.cells() * fit_.per_cell);
    body.width = box.right() + kStripGap;
    body.height = box.bottom() + kBottomAxisHeight;
    return ComposeDocument(subject_, body, Caption(range));
  }

 private:
  std::string Caption(const ValueRange& range) const {
    Axis chosen = Axis::Of(subject_.columns.noun, waves_.size());
    chosen.label = [&](int64_t i) {
      return subject_.columns.LabelOf(waves_[i].column);
    };
    std::string caption =
        absl::StrCat(values_.DescribeValues(range),
                     values_.DescribeNonFinite(subject_.rows, chosen));
    if (fit_.reduced()) {
      absl::StrAppend(
          &caption, "Reduced to fit: each step across stands for ",
          FormatCount(fit_.per_cell, subject_.rows.noun),
          ", and spans their lowest and highest values. A wave too fast to "
          "draw is a solid band.");
    }
    return caption;
  }

  Subject subject_;
  std::vector<Wave> waves_;
  Fit fit_;
  ValueSummary values_;
  std::vector<Extent> extents_;  // [waves, cells].
  int64_t next_row_ = 0;
};

}  // namespace

std::unique_ptr<Figure> NewWaves(Subject subject, std::vector<Wave> waves) {
  return std::make_unique<WavesFigure>(std::move(subject), std::move(waves));
}

}  // namespace posenc::plot
