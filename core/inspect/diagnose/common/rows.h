// Every stage sees its data as rows of doubles. Each value has a slack: the
// largest error that rounding may have caused.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_ROWS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_ROWS_H_

#include <array>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/tensor_map.h"

namespace posenc::diagnose {

inline constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Row {
  void Resize(int width) {
    values.resize(width);
    slack.resize(width);
  }

  int width() const { return values.size(); }

  // Makes a value agree with any other.
  void Ignore(int channel) {
    values[channel] = 0;
    slack[channel] = kInfinity;
  }

  // Whether all its values are equal, within their slack.
  bool IsFlat() const;

  std::vector<double> values;
  std::vector<double> slack;  // The rounding error allowed for each.
};

// A table, read a row at a time. It refers to memory that it does not own.
struct Rows {
  void Read(int64_t number, Row& row) const {
    row.Resize(width);
    fill(number, row);
  }

  TensorMap Map() const {
    return map ? *map : TensorMap::RowMajor({count, width});
  }

  int64_t count = 0;
  int width = 0;
  std::function<void(int64_t number, Row& row)> fill;
  std::optional<TensorMap> map;  // Not needed for a plain matrix.
};

// A position, with room for as many coordinates as a spec may have.
using Point = std::array<double, 16>;

// Where each row should be. A row with no position, such as a class token, gets
// a first coordinate of NaN.
struct RowPositions {
  // The same rows at `move(position)`.
  RowPositions Moved(std::function<Point(Point)> move) const;

  int64_t count = 0;
  int axes = 1;
  std::function<Point(int64_t row)> at;
};

// Positions 0, 1, 2, ...
RowPositions Consecutive(int64_t count);

// Says what a row should hold, and returns how much float32 noise it may have
// on top. It may look at the row that was `seen`. It keeps state, and is
// quickest when rows come in order.
using Predictor =
    std::function<double(int64_t number, const Row& seen, Row& expected)>;

// Whether every value is within both slacks and the `noise`. A NaN is not.
bool Agree(const Row& seen, const Row& expected, double noise);

// Some rows of a table, in order. NaNs and infinities are ignored. Explanations
// are fitted to a sample, so their cost does not grow with the table.
struct Sample {
  // The first rows, then rows ever further apart, rows spread evenly, and the
  // `wanted` ones.
  static Sample Spread(const Rows& rows, std::vector<int64_t> wanted = {});

  static Sample Of(const Rows& rows, std::vector<int64_t> numbers);

  int size() const { return rows.size(); }

  // The rows for whose index `keep` is true.
  Sample Where(const std::function<bool(int index)>& keep) const;
  Sample Head(int count) const;

  bool Fits(Predictor predictor) const;

  // For each channel, whether it fits in every row.
  std::vector<bool> AgreeingChannels(const Predictor& predictor) const;

  std::vector<int64_t> numbers;
  std::vector<Row> rows;
};

// The root mean square of a sample's values.
double TypicalSize(const Sample& sample);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_ROWS_H_
