#include "core/inspect/diagnose/explain/channel_axes.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/encodings/families/grid.h"
#include "core/inspect/diagnose/report/patterns.h"

namespace posenc::diagnose {
namespace {

// Channel c is that of `by_axis[axes[c]]`.
Predictor PredictMixed(std::vector<Predictor> by_axis, std::vector<int> axes) {
  return [by_axis = std::move(by_axis), axes = std::move(axes), other = Row()](
             int64_t number, const Row& seen, Row& row) mutable {
    other.Resize(row.width());
    double noise = 0;
    for (int axis = 0; axis < std::ssize(by_axis); ++axis) {
      noise = std::max(noise, by_axis[axis](number, seen, other));
      for (int c = 0; c < row.width(); ++c) {
        if (axes[c] != axis) continue;
        row.values[c] = other.values[c];
        row.slack[c] = other.slack[c];
      }
    }
    return noise;
  };
}

bool Varies(const RowPositions& coordinates, const Sample& sample, int axis) {
  const double last = coordinates.at(sample.numbers.back())[axis];
  return std::any_of(sample.numbers.begin(), sample.numbers.end(),
                     [&](int64_t row) {
                       return std::abs(coordinates.at(row)[axis] - last) > 0;
                     });
}

}  // namespace

Explainer ExplainByChannelAxes(WaveModel model, RowPositions coordinates,
                               Rows rows, double share) {
  return [model = std::move(model), coordinates = std::move(coordinates),
          rows = std::move(rows),
          share](const Sample& sample, bool) -> std::optional<Explanation> {
    if (model.axes < 2 || sample.size() < 4) return std::nullopt;
    std::vector<Predictor> by_axis;
    std::vector<std::vector<bool>> agree;
    for (int axis = 0; axis < model.axes; ++axis) {
      WaveModel along = model;
      along.pair_axes.assign(model.pairs(), axis);
      by_axis.push_back(PredictWaves(std::move(along), coordinates));
      agree.push_back(sample.AgreeingChannels(by_axis.back()));
    }
    std::vector<int> axes;
    std::map<std::pair<int, int>, std::vector<int>>
        moved;  // By own axis and found one.
    int count = 0;
    for (int c = 0; c < rows.width; ++c) {
      const int pair = model.channels[c].pair;
      const int own = pair < 0 ? 0 : model.AxisOf(pair);
      int found = own;
      // The next axis is the likeliest.
      while (!agree[found][c]) {
        found = (found + 1) % model.axes;
        if (found == own) return std::nullopt;
      }
      axes.push_back(found);
      if (found == own) continue;
      // An axis that is 0 throughout would explain any channel that is stuck.
      if (!Varies(coordinates, sample, found)) return std::nullopt;
      moved[{own, found}].push_back(c);
      ++count;
    }
    if (count == 0 || count > share * rows.width) return std::nullopt;
    std::vector<std::string> faults;
    faults.reserve(moved.size());
    for (const auto& [change, channels] : moved) {
      faults.push_back(absl::StrCat(GridAxisName(change.second, model.axes),
                                    " is read instead of ",
                                    GridAxisName(change.first, model.axes),
                                    " in ", ChannelsInWords(rows, channels)));
    }
    return Explanation{
        {{v1::FINDING_CODE_WRONG_LAYOUT,
          "some channels follow another axis: " +
              absl::StrJoin(faults, ", and "),
          "divide the channels among the axes as the encoding does, with the "
          "same widths wherever the table is built or cut",
          {v1::FINDING_CODE_AXES_SWAPPED}}},
        PredictMixed(std::move(by_axis), std::move(axes))};
  };
}

}  // namespace posenc::diagnose
