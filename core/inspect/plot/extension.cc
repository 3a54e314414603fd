#include "core/inspect/plot/extension.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "core/inspect/plot/figure.h"
#include "core/inspect/plot/numbers.h"
#include "core/models/extend/rope_methods.h"

namespace posenc::plot {
namespace {

constexpr absl::string_view kUnseenColor = "#d55e00";
constexpr int kColumns = 3;
constexpr Box kPanel = {.x = 64, .y = 26, .width = 210, .height = 130};

// The vertical scale runs from 2^low to 2^high.
void DrawPanel(const v1::MethodComparison& method, int low, int high,
               const Box& box, Svg& svg) {
  const auto height_of = [&](double power) {
    return box.y + (high - power) / (high - low) * box.height;
  };
  for (int power = low; power <= high; power += 1 + (high - low) / 6) {
    svg.Line({box.x - 4, height_of(power)}, {box.right(), height_of(power)},
             kGridColor);
    svg.Text({box.x - 8, height_of(power)}, FormatValue(std::exp2(power)),
             {.role = "y-tick", .anchor = Anchor::kEnd});
  }
  const int pairs = method.slowdowns_size();
  std::vector<Point> points;
  points.reserve(pairs);
  for (int i = 0; i < pairs; ++i) {
    points.push_back({box.x + (i + 0.5) / pairs * box.width,
                      height_of(std::log2(method.slowdowns(i)))});
  }
  svg.Curve("slowdown", points, kCurveColor);
  for (const int pair : method.unseen_pairs()) {
    svg.Dot(points[pair], kUnseenColor);
  }
  svg.Text({box.x - 48, box.y + box.height / 2}, "times slower",
           {.role = "y-title", .anchor = Anchor::kMiddle, .upward = true});
  Box frame = box;
  frame.height += 8;
  svg.Line({frame.x, frame.bottom()}, {frame.right(), frame.bottom()},
           kAxisColor);
  DrawBottomAxis(svg, Axis::Of("pair", pairs), frame, pairs);
}

}  // namespace

std::string DrawExtension(const v1::PlanExtensionResponse& plan) {
  int low = 0;
  int high = 1;
  for (const v1::MethodComparison& method : plan.methods()) {
    for (const double slowdown : method.slowdowns()) {
      low = std::min<int>(low, std::floor(std::log2(slowdown) + 1e-3));
      high = std::max<int>(high, std::ceil(std::log2(slowdown) - 1e-3));
    }
  }
  Body body;
  int count = 0;
  for (const v1::MethodComparison& method : plan.methods()) {
    if (method.slowdowns().empty()) continue;
    const int row = count / kColumns;
    Box box = kPanel;
    box.x += count++ % kColumns * kPanel.right();
    box.y += row * (kPanel.bottom() + kBottomAxisHeight + 20);
    body.svg.Text(
        {box.x, box.y - 16},
        models::MethodName(method.method()) +
            (method.method() == plan.recommended() ? " (recommended)" : ""),
        {.role = "heading", .bold = true});
    DrawPanel(method, low, high, box, body.svg);
    body.width = std::max(body.width, box.right() + 8);
    body.height = box.bottom() + kBottomAxisHeight + 8;
  }
  return ComposeDocument(
      {.title = absl::StrCat(plan.model_type(), " from ",
                             FormatInteger(plan.current_length()), " to ",
                             FormatInteger(plan.length()), " tokens"),
       .description = "How much each method slows each pair of channels. Pair "
                      "0 turns fastest."},
      body,
      "A dot marks a pair that would reach angles that training never saw.");
}

}  // namespace posenc::plot
