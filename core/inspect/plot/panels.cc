#include "core/inspect/plot/panels.h"

#include <algorithm>
#include <cmath>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/inspect/plot/numbers.h"

namespace posenc::plot {
namespace {

constexpr double kPanelGap = 24;
constexpr double kFadedBarHeight = 14;
constexpr TextStyle kHeadingStyle = {
    .role = "heading", .anchor = Anchor::kMiddle, .bold = true};

// The image has exactly the pixels of its box. If the viewer enlarged it
// instead, it would either blur the cells or give them unequal sizes.
absl::Status DrawImage(Svg& svg, absl::string_view role, const Box& box,
                       const std::vector<uint8_t>& pixels) {
  POSENC_ASSIGN_OR_RETURN(const std::string png,
                          EncodePng(pixels, box.width, FigurePalette()));
  svg.Image(role, box, png);
  svg.Rect({box.x - 0.5, box.y - 0.5, box.width + 1, box.height + 1},
           kBorderColor);
  return absl::OkStatus();
}

std::vector<uint8_t> PixelsOf(const Panel& panel, const Fit& row_fit,
                              const ColorScale& scale) {
  std::vector<uint8_t> pixels;
  pixels.reserve(row_fit.pixels() * panel.fit.pixels());
  for (int64_t row = 0; row < row_fit.cells(); ++row) {
    std::vector<uint8_t> line;
    for (const double cell :
         panel.cells.subspan(row * panel.fit.cells(), panel.fit.cells())) {
      line.insert(line.end(), panel.fit.zoom, scale.IndexOf(cell));
    }
    for (int64_t copy = 0; copy < row_fit.zoom; ++copy) {
      pixels.insert(pixels.end(), line.begin(), line.end());
    }
  }
  return pixels;
}

// Circles the cells for which `matches` is true, unless there are many of them
// or they are large enough to see.
template <typename Predicate>
void DrawRings(Svg& svg, const Panel& panel, const Fit& row_fit, const Box& box,
               Predicate matches) {
  constexpr size_t kMaxRings = 12;
  constexpr int64_t kVisibleZoom = 8;
  if (std::min(row_fit.zoom, panel.fit.zoom) >= kVisibleZoom) return;
  std::vector<Point> centers;
  for (int64_t i = 0; i < std::ssize(panel.cells); ++i) {
    if (!matches(panel.cells[i])) continue;
    if (centers.size() == kMaxRings) return;
    const int64_t row = i / panel.fit.cells();
    const int64_t column = i % panel.fit.cells();
    centers.push_back({box.x + (column + 0.5) * panel.fit.zoom,
                       box.y + (row + 0.5) * row_fit.zoom});
  }
  for (const Point& center : centers) svg.Ring(center);
}

bool HasFadedColumns(const std::vector<Panel>& panels) {
  return absl::c_any_of(panels, [](const Panel& panel) {
    return absl::c_linear_search(panel.faded, true);
  });
}

void DrawFadedBars(Svg& svg, const Panel& panel, const Box& box) {
  constexpr absl::string_view kLabel = "too fine to draw";
  constexpr TextStyle kStyle = {
      .role = "faded", .anchor = Anchor::kMiddle, .size = 11};
  const std::vector<bool>& faded = panel.faded;
  for (auto first = absl::c_find(faded, true); first != faded.end();) {
    const auto end = std::find(first, faded.end(), false);
    const double zoom = panel.fit.zoom;
    const Box bar = {box.x + (first - faded.begin()) * zoom,
                     box.y - kFadedBarHeight - 2, (end - first) * zoom,
                     kFadedBarHeight};
    svg.Rect(bar, "none", "#d0d0d0");
    if (TextWidth(kLabel, kStyle) < bar.width) {
      svg.Text({bar.x + bar.width / 2, bar.y + bar.height / 2}, kLabel, kStyle);
    }
    first = std::find(end, faded.end(), true);
  }
}

// Returns the x of the right edge of its labels.
absl::StatusOr<double> DrawColorBar(Svg& svg, const ColorBar& bar,
                                    const Box& box) {
  std::vector<uint8_t> pixels;
  for (int y = 0; y < box.height; ++y) {
    pixels.insert(pixels.end(), static_cast<size_t>(box.width),
                  bar.scale.IndexAtFraction(1 - (y + 0.5) / box.height));
  }
  POSENC_RETURN_IF_ERROR(DrawImage(svg, "color-bar", box, pixels));
  double widest = 0;
  for (const auto& [fraction, label] : bar.scale.Ticks(28 / box.height)) {
    const double y = box.bottom() - fraction * box.height;
    svg.Line({box.right(), y}, {box.right() + 4, y}, kAxisColor);
    svg.Text({box.right() + 8, y}, label, {.role = "color-tick"});
    widest = std::max(widest, TextWidth(label));
  }
  const double x = std::ceil(box.right() + widest) + 22;
  svg.Text({x, box.y + box.height / 2}, bar.title,
           {.role = "color-title", .anchor = Anchor::kMiddle, .upward = true});
  return x + 8;
}

}  // namespace

absl::StatusOr<Body> DrawPanels(const Axis& rows, const Fit& row_fit,
                                const std::vector<Panel>& panels,
                                const ColorBar& bar) {
  const double top = (panels.front().heading.empty() ? 0 : 20) +
                     (HasFadedColumns(panels) ? kFadedBarHeight : 0);
  const double height = row_fit.pixels();
  const int64_t row_span = row_fit.cells() * row_fit.per_cell;
  Body body;
  double x = LeftAxisWidth(rows, height, row_span);
  for (const Panel& panel : panels) {
    // A panel that is narrower than its heading or axis title is centred.
    const double width = panel.fit.pixels();
    const double room = std::max({width, TextWidth(panel.columns.title),
                                  TextWidth(panel.heading, kHeadingStyle)});
    const Box box = {x + std::floor((room - width) / 2), top, width, height};
    POSENC_RETURN_IF_ERROR(
        DrawImage(body.svg, "panel", box, PixelsOf(panel, row_fit, bar.scale)));
    if (&panel == &panels.front()) DrawLeftAxis(body.svg, rows, box, row_span);
    DrawBottomAxis(body.svg, panel.columns, box,
                   panel.fit.cells() * panel.fit.per_cell);
    DrawFadedBars(body.svg, panel, box);
    if (!panel.heading.empty()) {
      body.svg.Text({box.x + width / 2, 6}, panel.heading, kHeadingStyle);
    }
    DrawRings(body.svg, panel, row_fit, box,
              [](double cell) { return !std::isfinite(cell); });
    DrawRings(body.svg, panel, row_fit, box, [&](double cell) {
      return panel.highlight_from && std::isfinite(cell) &&
             cell >= *panel.highlight_from;
    });
    x += std::ceil(room) + kPanelGap;
  }
  const Box bar_box = {x, top, 14, std::clamp(height, 128.0, 320.0)};
  POSENC_ASSIGN_OR_RETURN(body.width, DrawColorBar(body.svg, bar, bar_box));
  body.height = top + std::max(height + kBottomAxisHeight, bar_box.height + 8);
  return body;
}

std::string DescribeCell(const Axis& rows, const Fit& row_fit,
                         const Axis& columns, const Fit& column_fit) {
  std::vector<std::string> parts;
  if (row_fit.reduced()) {
    parts.push_back(FormatCount(row_fit.per_cell, rows.noun));
  }
  if (column_fit.reduced()) {
    parts.push_back(FormatCount(column_fit.per_cell, columns.noun));
  }
  return absl::StrJoin(parts, " by ");
}

std::string DescribeSmoothing(const std::string& cell) {
  if (cell.empty()) return "";
  return absl::StrCat("Reduced to fit: a pixel stands for ", cell,
                      ", smoothed so that detail too fine to draw fades to its "
                      "mean and makes no false pattern. ");
}

std::string DescribeFading(const std::vector<Panel>& panels) {
  if (!HasFadedColumns(panels)) return "";
  return "Under a grey bar, the values change too fast to draw, so they look "
         "smaller than they are. Draw fewer rows to see them. ";
}

}  // namespace posenc::plot
