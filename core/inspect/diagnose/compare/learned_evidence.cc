#include "core/inspect/diagnose/compare/learned_evidence.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <vector>

namespace posenc::diagnose {
namespace {

// A pure wave has x[r - 1] + x[r + 1] = k x[r], for some k.
bool AreAllChannelsWaves(const Sample& head) {
  for (int c = 0; c < head.rows[0].width(); ++c) {
    const auto x = [&](int r) { return head.rows[r].values[c]; };
    double xx = 0;
    double xy = 0;
    double slack = 0;
    for (int r = 1; r + 1 < head.size(); ++r) {
      xx += x(r) * x(r);
      xy += x(r) * (x(r - 1) + x(r + 1));
      slack = std::max(slack, head.rows[r].slack[c] + 1e-5 * std::abs(x(r)));
    }
    for (int r = 1; r + 1 < head.size() && xx > 0; ++r) {
      if (std::abs(x(r - 1) + x(r + 1) - xy / xx * x(r)) > 4 * slack) {
        return false;
      }
    }
  }
  return true;
}

// The share of channels whose second differences are next to nothing.
double ShareOfSmoothChannels(const Sample& head) {
  constexpr double kSmooth = 0.01;
  const int width = head.rows[0].width();
  int smooth = 0;
  for (int c = 0; c < width; ++c) {
    const auto x = [&](int r) { return head.rows[r].values[c]; };
    double size = 0;
    double bend = 0;
    for (int r = 1; r + 1 < head.size(); ++r) {
      size += std::abs(x(r));
      bend += std::max(0.0, std::abs(x(r - 1) - 2 * x(r) + x(r + 1)) -
                                head.rows[r].slack[c]);
    }
    smooth += bend <= kSmooth * size;
  }
  return static_cast<double>(smooth) / width;
}

bool IsNearlyConstant(const Sample& sample) {
  constexpr double kLittle = 0.03;
  Sample changes = sample;
  for (Row& row : changes.rows) {
    for (int c = 0; c < row.width(); ++c) {
      row.values[c] -= sample.rows[sample.size() / 2].values[c];
    }
  }
  return TypicalSize(changes) < kLittle * TypicalSize(sample);
}

// Whether each channel and its partner `reach` further on are a sine and a
// cosine of one angle.
bool LiesOnCircles(const Sample& head, int reach) {
  const Row& first = head.rows[0];
  const double radius = std::hypot(first.values[0], first.values[reach]);
  return std::all_of(head.rows.begin(), head.rows.end(), [&](const Row& row) {
    for (int c = 0; c + reach < row.width(); c += reach == 1 ? 2 : 1) {
      if (std::abs(std::hypot(row.values[c], row.values[c + reach]) - radius) >
          0.02 * radius) {
        return false;
      }
    }
    return true;
  });
}

}  // namespace

std::optional<std::string> DoubtThatItIsLearned(const Rows& rows) {
  constexpr int64_t kHeadRows = 32;
  std::vector<int64_t> numbers(std::min(rows.count, kHeadRows));
  std::iota(numbers.begin(), numbers.end(), 0);
  const Sample head = Sample::Of(rows, numbers);
  if (AreAllChannelsWaves(head)) {
    return "Each channel is a pure wave or a straight line, but no known "
           "encoding matches; "
           "give the spec, and if these are RoPE cosines, give the sines too.";
  }
  std::string sign;
  if (IsNearlyConstant(Sample::Spread(rows))) {
    sign = "its rows hardly change with the position";
  } else if (ShareOfSmoothChannels(head) > 1.0 / 3) {
    sign = "many of its channels are smooth or constant";
  } else if (rows.width > 1 &&
             (LiesOnCircles(head, 1) || LiesOnCircles(head, rows.width / 2))) {
    sign = "it is made of sines and cosines";
  } else {
    return std::nullopt;
  }
  return "The table follows no known formula, but does not look learned "
         "either: " +
         sign + ". If it is computed, check the formula, or give the spec.";
}

}  // namespace posenc::diagnose
