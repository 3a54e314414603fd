#include "core/inspect/diagnose/read/embeddings.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/inspect/diagnose/common/round_numbers.h"

namespace posenc::diagnose {
namespace {

// Sums for a least-squares slope of y on x.
class Regression {
 public:
  void Add(double x, double y, double slack) {
    if (slack == kInfinity) return;
    ++count_;
    xx_ += x * x;
    xy_ += x * y;
    yy_ += y * y;
    slack_ += slack * slack;
  }

  // With its standard error.
  Estimate Slope() const {
    constexpr int kFewestPoints = 4;
    if (count_ < kFewestPoints || xx_ == 0) return {0, kInfinity};
    const double scatter =
        std::max({yy_ - xy_ * xy_ / xx_, slack_ / 4, 1e-15 * yy_, 1e-300});
    return {xy_ / xx_, std::sqrt(scatter / (count_ - 1) / xx_)};
  }

 private:
  int64_t count_ = 0;
  double xx_ = 0;
  double xy_ = 0;
  double yy_ = 0;
  double slack_ = 0;
};

// Whatever table was added, it is nearly the same in its slow channels from one
// token to the next, and just the same from one sequence to the next. So there,
// the change in `after` is the scale times the change in `before`.
void RegressChanges(const Embeddings& embeddings, int64_t stride,
                    std::vector<Regression>& regressions) {
  const int width = embeddings.after.width;
  const int64_t pairs = std::min<int64_t>(embeddings.after.count - stride,
                                          std::clamp(65536 / width, 8, 64));
  std::vector<Regression> by_channel(width);
  for (int64_t row = 0; row < pairs && pairs >= 6; ++row) {
    const Sample x = Sample::Of(embeddings.before, {row, row + stride});
    const Sample y = Sample::Of(embeddings.after, {row, row + stride});
    for (int c = 0; c < width; ++c) {
      by_channel[c].Add(x.rows[1].values[c] - x.rows[0].values[c],
                        y.rows[1].values[c] - y.rows[0].values[c],
                        y.rows[1].slack[c] + y.rows[0].slack[c]);
    }
  }
  regressions.insert(regressions.end(), by_channel.begin(), by_channel.end());
}

// Exact if the table is the expected one, and otherwise still a fair guess.
Regression RegressRemainder(const Embeddings& embeddings,
                            const Predictor& expected) {
  const Sample y = Sample::Spread(embeddings.after);
  const Sample x = Sample::Of(embeddings.before, y.numbers);
  Regression regression;
  for (int i = 0; i < y.size(); ++i) {
    Row table = y.rows[i];
    std::fill(table.values.begin(), table.values.end(), 0);
    if (expected) expected(y.numbers[i], y.rows[i], table);
    for (int c = 0; c < table.width(); ++c) {
      regression.Add(x.rows[i].values[c], y.rows[i].values[c] - table.values[c],
                     y.rows[i].slack[c]);
    }
  }
  return regression;
}

Rows Channels(const Rows& rows, int first, int count) {
  TensorMap map = TensorMap::RowMajor(rows.map->shape, first);
  map.kinds = rows.map->kinds;
  return {
      rows.count, count,
      [rows, first, count, whole = Row()](int64_t number, Row& row) mutable {
        rows.Read(number, whole);
        std::copy_n(whole.values.begin() + first, count, row.values.begin());
        std::copy_n(whole.slack.begin() + first, count, row.slack.begin());
      },
      std::move(map)};
}

}  // namespace

Embeddings Embeddings::Read(const DumpView& before, const DumpView& after,
                            const TokenLayout& layout) {
  const int width = after.shape().back();
  const Format format = after.FindFormat(width);
  // Round numbers in `before` are the true input, and no sign of rounding.
  const Format stored = before.stored_format();
  Embeddings embeddings = {
      WithMoreSlack(
          before.Cut(before.shape().back()),
          Precision::Of(Epsilon(stored) > Epsilon(format) ? stored : format)),
      WithMoreSlack(after.Cut(width), Precision::Of(format)), format,
      after.shape()};
  // The first of the other axes is the batch.
  std::vector<AxisKind>& kinds = embeddings.after.map->kinds;
  kinds.assign(embeddings.shape.size(), AxisKind::kHead);
  kinds[layout.seq_axis() == 0 ? 1 : 0] = AxisKind::kBatch;
  kinds[layout.seq_axis()] = AxisKind::kToken;
  kinds.back() = AxisKind::kUnknown;
  return embeddings;
}

std::pair<Embeddings, Embeddings> Embeddings::Split(bool table_first) const {
  const int width = after.width - before.width;
  Embeddings kept = *this;
  kept.after = Channels(after, table_first ? width : 0, before.width);
  Embeddings table = *this;
  table.after = Channels(after, table_first ? 0 : before.width, width);
  table.before = {after.count, width, [](int64_t, Row& row) {
                    std::fill(row.values.begin(), row.values.end(), 0);
                    std::fill(row.slack.begin(), row.slack.end(), 0);
                  }};
  return {std::move(kept), std::move(table)};
}

double Embeddings::FitScale(
    double likeliest, const Predictor& expected,
    const std::function<bool(const Sample&)>& explained) const {
  const double usual[] = {likeliest, 1, std::sqrt(after.width)};
  for (const double scale : usual) {
    if (expected && Sample::Spread(Added(scale)).Fits(expected)) return scale;
  }
  std::vector<Regression> regressions = {RegressRemainder(*this, expected)};
  int64_t stride = 1;
  for (int axis = shape.size() - 2; axis >= 0; stride *= shape[axis--]) {
    if (shape[axis] > 1) RegressChanges(*this, stride, regressions);
  }
  double weights = 0;
  double sum = 0;
  double error = kInfinity;
  for (const Regression& regression : regressions) {
    const Estimate slope = regression.Slope();
    weights += 1 / (slope.error * slope.error);
    sum += slope.value / (slope.error * slope.error);
    error = std::min(error, 6 * slope.error);
  }
  const double fitted = sum / weights;
  std::vector<double> choices;
  for (const double scale : usual) {
    if (!(std::abs(fitted - scale) >
          error + Epsilon(format) * std::abs(scale)) &&
        std::count(choices.begin(), choices.end(), scale) == 0) {
      choices.push_back(scale);
    }
  }
  if (choices.empty()) choices = RoundNumbers({fitted, error / 4});
  if (choices.empty()) return likeliest;
  for (const double scale : choices) {
    if (choices.size() > 1 && explained &&
        explained(Sample::Spread(Added(scale)))) {
      return scale;
    }
  }
  return choices.front();
}

Rows Embeddings::Added(double scale) const {
  // The scale and the product are rounded too, and so is the table.
  const double spread = std::abs(scale) * (scale == 1 ? 0.5 : 1.5);
  return {after.count, after.width,
          [before = before, after = after, scale, spread,
           precision = Precision::Of(format),
           x = Row()](int64_t number, Row& row) mutable {
            before.Read(number, x);
            after.Read(number, row);
            for (int c = 0; c < row.width(); ++c) {
              row.values[c] -= scale * x.values[c];
              row.slack[c] +=
                  spread * x.slack[c] + precision.SlackAt(row.values[c]);
            }
          },
          after.map};
}

}  // namespace posenc::diagnose
