#ifndef POSENC_CORE_INSPECT_PLOT_AXIS_H_
#define POSENC_CORE_INSPECT_PLOT_AXIS_H_

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "core/inspect/plot/svg.h"
#include "posenc/v1/positions.pb.h"

namespace posenc::plot {

// The rows or the columns of a table, and how a figure labels them.
struct Axis {
  // Entries that are numbered from 0.
  static Axis Of(const std::string& noun, int64_t count) {
    return {.noun = noun, .title = noun, .count = count};
  }

  // Labels the entries with `positions`, which is empty or has at least `count`
  // of them.
  void Label(const v1::Positions& positions);

  // "17", and "position 17".
  std::string LabelOf(int64_t index) const;
  std::string NameOf(int64_t index) const;

  std::string noun;
  std::string title;
  int64_t count = 0;

  // The entries count up from `first`, unless there is a `label`.
  int64_t first = 0;
  std::function<std::string(int64_t index)> label;

  // None, or one for each entry. A left axis shows them beside the labels.
  std::vector<std::string> words;
};

// The pixels that an axis needs beside its panel.
inline constexpr double kBottomAxisHeight = 44;
double LeftAxisWidth(const Axis& axis, double height, int64_t span);

// Each draws ticks and the title along one edge of `box`. That edge covers
// `span` entries, which is more than `axis.count` if the last cell is not full.
void DrawLeftAxis(Svg& svg, const Axis& axis, const Box& box, int64_t span);
void DrawBottomAxis(Svg& svg, const Axis& axis, const Box& box, int64_t span);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_AXIS_H_
