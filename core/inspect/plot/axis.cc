#include "core/inspect/plot/axis.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "core/inspect/plot/numbers.h"

namespace posenc::plot {
namespace {

constexpr double kTickLength = 4;
constexpr double kLeftTickGap = 36;
constexpr double kWordTickGap = 14;
constexpr double kWordMargin = 10;
constexpr double kLeftTitleWidth = 22;

template <typename List, typename Format>
std::function<std::string(int64_t)> ListLabel(const List& list, Format format) {
  return [kept = std::make_shared<const List>(list), format](int64_t index) {
    const int axes = std::max(kept->axes(), 1);
    std::vector<std::string> coordinates(axes);
    for (int axis = 0; axis < axes; ++axis) {
      coordinates[axis] = format(kept->values(index * axes + axis));
    }
    if (axes == 1) return coordinates[0];
    return absl::StrCat("(", absl::StrJoin(coordinates, ", "), ")");
  };
}

// The indices that get a tick, on an axis of `length` pixels that shows `span`
// entries. Ticks are at least `gap` pixels apart. This uses integers, since
// positions go up to 2^53.
std::vector<int64_t> TickIndices(const Axis& axis, double length, int64_t span,
                                 double gap) {
  const int64_t step =
      std::llround(NiceStep(std::max(1.0, gap * span / length)));
  std::vector<int64_t> indices;
  for (int64_t index = (step - axis.first % step) % step; index < axis.count;
       index += step) {
    indices.push_back(index);
  }
  if (indices.empty()) indices.push_back(0);
  return indices;
}

double WidestLabel(const Axis& axis, const std::vector<int64_t>& indices) {
  double width = 0;
  for (const int64_t index : indices) {
    width = std::max(width, TextWidth(axis.LabelOf(index)));
  }
  return width;
}

std::vector<int64_t> LeftTickIndices(const Axis& axis, double height,
                                     int64_t span) {
  return TickIndices(axis, height, span,
                     axis.words.empty() ? kLeftTickGap : kWordTickGap);
}

}  // namespace

void Axis::Label(const v1::Positions& positions) {
  first = positions.range().start();
  if (positions.has_integers()) {
    label = ListLabel(positions.integers(), FormatInteger);
  } else if (positions.has_reals()) {
    label = ListLabel(positions.reals(), FormatReal);
  }
}

std::string Axis::LabelOf(int64_t index) const {
  return label ? label(index) : FormatInteger(first + index);
}

std::string Axis::NameOf(int64_t index) const {
  return absl::StrCat(noun, " ", LabelOf(index));
}

double LeftAxisWidth(const Axis& axis, double height, int64_t span) {
  const std::vector<int64_t> indices = LeftTickIndices(axis, height, span);
  double words_width = 0;
  for (const int64_t index : indices) {
    if (axis.words.empty()) break;
    words_width = std::max(
        words_width, kWordMargin + TextWidth(Printable(axis.words[index])));
  }
  return std::ceil(kLeftTitleWidth + 2 * kTickLength +
                   WidestLabel(axis, indices) + words_width);
}

void DrawLeftAxis(Svg& svg, const Axis& axis, const Box& box, int64_t span) {
  const std::vector<int64_t> indices = LeftTickIndices(axis, box.height, span);
  const double words_right =
      box.x - 2 * kTickLength - WidestLabel(axis, indices) - kWordMargin;
  for (const int64_t index : indices) {
    const double y = box.y + (index + 0.5) / span * box.height;
    svg.Line({box.x - kTickLength, y}, {box.x, y}, kAxisColor);
    svg.Text({box.x - 2 * kTickLength, y}, axis.LabelOf(index),
             {.role = "y-tick", .anchor = Anchor::kEnd});
    if (axis.words.empty()) continue;
    svg.Text({words_right, y}, axis.words[index],
             {.role = "y-word", .anchor = Anchor::kEnd});
  }
  svg.Text({box.x - LeftAxisWidth(axis, box.height, span) + 6,
            box.y + box.height / 2},
           axis.title,
           {.role = "y-title", .anchor = Anchor::kMiddle, .upward = true});
}

void DrawBottomAxis(Svg& svg, const Axis& axis, const Box& box, int64_t span) {
  constexpr double kSpace = 24;
  std::vector<int64_t> indices;
  for (double gap = 0;;) {
    indices = TickIndices(axis, box.width, span, gap + kSpace);
    const double widest = WidestLabel(axis, indices);
    if (widest <= gap) break;
    gap = widest;
  }
  for (const int64_t index : indices) {
    const double x = box.x + (index + 0.5) / span * box.width;
    const std::string label = axis.LabelOf(index);
    svg.Line({x, box.bottom()}, {x, box.bottom() + kTickLength}, kAxisColor);
    // A long label at an end moves inwards, clear of whatever is next to it.
    const double overhang = TextWidth(label) / 2 - kSpace;
    svg.Text({std::max(std::min(x, box.right() - overhang), box.x + overhang),
              box.bottom() + 14},
             label, {.role = "x-tick", .anchor = Anchor::kMiddle});
  }
  svg.Text({box.x + box.width / 2, box.bottom() + 34}, axis.title,
           {.role = "x-title", .anchor = Anchor::kMiddle});
}

}  // namespace posenc::plot
