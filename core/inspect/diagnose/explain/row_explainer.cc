#include "core/inspect/diagnose/explain/row_explainer.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/report/position_findings.h"
#include "core/inspect/diagnose/report/value_findings.h"

namespace posenc::diagnose {
namespace {

// What a predictor gives for the rows of a sample, with the noise as slack.
std::vector<Row> ExpectedRows(const Predictor& predictor,
                              const Sample& sample) {
  std::vector<Row> rows = sample.rows;
  for (int i = 0; i < sample.size(); ++i) {
    const double noise = predictor(sample.numbers[i], sample.rows[i], rows[i]);
    for (double& slack : rows[i].slack) slack += noise;
  }
  return rows;
}

// Finds a row in a finite table by its first value, and then by the others.
class RowFinder {
 public:
  RowFinder(Predictor table, int64_t length, int width)
      : table_(std::move(table)), length_(length) {
    constexpr int64_t kMostIndexedValues = 1 << 24;
    constexpr int64_t kMostIndexedRows = 1 << 18;
    Row row;
    row.Resize(width);
    auto index = std::make_shared<std::vector<std::pair<double, int64_t>>>();
    for (int64_t p = 0;
         p < std::min({length, kMostIndexedRows, kMostIndexedValues / width});
         ++p) {
      Read(p, row);
      if (row.slack[0] == kInfinity) continue;
      index->emplace_back(row.values[0], p);
      key_slack_ = std::max(key_slack_, row.slack[0]);
    }
    std::sort(index->begin(), index->end());
    index_ = std::move(index);
  }

  // A position that the table lacks agrees with anything.
  void Read(double position, Row& row) {
    if (position >= 0 && position < length_) {
      table_(position, row, row);
      return;
    }
    for (int c = 0; c < row.width(); ++c) row.Ignore(c);
  }

  // Leaves the table's row in `found`. The `guess` is tried first.
  std::optional<double> Find(const Row& seen, double guess, Row& found) {
    constexpr int kMostCandidates = 256;
    const auto is_at = [&](double position) {
      Read(position, found);
      return Agree(seen, found, 0);
    };
    if (guess >= 0 && guess < length_ && is_at(guess)) return guess;
    const double reach = seen.slack[0] + key_slack_;
    auto entry =
        std::lower_bound(index_->begin(), index_->end(),
                         std::pair(seen.values[0] - reach, int64_t{0}));
    for (int tried = 0; tried < kMostCandidates && entry != index_->end() &&
                        entry->first <= seen.values[0] + reach;
         ++tried, ++entry) {
      if (is_at(entry->second)) return entry->second;
    }
    return std::nullopt;
  }

 private:
  Predictor table_;
  int64_t length_;
  std::shared_ptr<const std::vector<std::pair<double, int64_t>>> index_;
  double key_slack_ = 0;
};

// If most rows were found, and all at one distance from where they should be.
std::optional<Explanation> AsShift(RowFinder finder,
                                   const std::vector<FoundId>& ids,
                                   const Sample& sample,
                                   const RowPositions& positions) {
  const double shift = ids[0].found[0] - ids[0].given[0];
  const Predictor shifted = [=](int64_t number, const Row&, Row& row) mutable {
    finder.Read(positions.at(number)[0] + shift, row);
    return 0.0;
  };
  if (shift == 0 || !sample.Fits(shifted)) return std::nullopt;
  return Explanation{{ShiftFinding({shift}, positions)}, shifted};
}

}  // namespace

Explainer ExplainByTrying(std::function<std::vector<Explanation>()> make) {
  return [make = std::move(make)](const Sample& sample,
                                  bool) -> std::optional<Explanation> {
    for (Explanation& explanation : make()) {
      if (sample.Fits(explanation.predictor)) return std::move(explanation);
    }
    return std::nullopt;
  };
}

Explainer ExplainByFactor(Predictor expected, double amplitude, RowSource use) {
  return [expected = std::move(expected), amplitude, use](
             const Sample& sample, bool) -> std::optional<Explanation> {
    const std::vector<Row> rows = ExpectedRows(expected, sample);
    double xx = 0;
    double xy = 0;
    for (int i = 0; i < sample.size(); ++i) {
      for (int c = 0; c < rows[i].width(); ++c) {
        if (sample.rows[i].slack[c] == kInfinity) continue;
        xx += rows[i].values[c] * rows[i].values[c];
        xy += rows[i].values[c] * sample.rows[i].values[c];
      }
    }
    for (const double factor : RoundNumbers({xy / xx, 0}, 0.02)) {
      const Predictor scaled = [own = expected, factor](
                                   int64_t number, const Row& seen, Row& row) {
        const double noise = own(number, seen, row);
        for (double& value : row.values) value *= factor;
        for (double& slack : row.slack) slack *= std::abs(factor);
        return noise * std::abs(factor);
      };
      if (factor != 0 && factor != 1 && sample.Fits(scaled)) {
        return Explanation{{AmplitudeFinding(factor, amplitude, use)}, scaled};
      }
    }
    return std::nullopt;
  };
}

Explainer ExplainByChannelOrder(Predictor expected) {
  return [expected = std::move(expected)](const Sample& sample,
                                          bool) -> std::optional<Explanation> {
    constexpr int kMostChannels = 4096;  // The search is quadratic.
    constexpr size_t kMostShown = 6;
    const int width = sample.rows[0].width();
    if (width > kMostChannels) return std::nullopt;
    const std::vector<Row> rows = ExpectedRows(expected, sample);
    const auto holds = [&](int channel, int source) {
      for (int i = sample.size() - 1; i >= 0; --i) {
        const Row& seen = sample.rows[i];
        if (!(std::abs(seen.values[channel] - rows[i].values[source]) <=
              seen.slack[channel] + rows[i].slack[source])) {
          return false;
        }
      }
      return true;
    };
    std::vector<int> sources(width);
    std::iota(sources.begin(), sources.end(), 0);
    for (int c = 0; c < width; ++c) {
      const auto source = std::find_if(sources.begin() + c, sources.end(),
                                       [&](int s) { return holds(c, s); });
      if (source == sources.end()) return std::nullopt;
      std::iter_swap(sources.begin() + c, source);
    }
    int first = 0;
    while (first < width && sources[first] == first) ++first;
    if (first == width) return std::nullopt;

    const auto shown = sources.begin() + first;
    Finding finding = {
        v1::FINDING_CODE_WRONG_LAYOUT,
        absl::StrCat(
            "the channels are right but in another order: from "
            "channel ",
            first, " on they are the expected ones numbered ",
            absl::StrJoin(
                shown, shown + std::min<int>(kMostShown, width - first), ", ")),
        "look for a reshape, a stack or a concatenation on the wrong axis"};
    return Explanation{{std::move(finding)},
                       [own = expected, sources, unmoved = rows[0]](
                           int64_t number, const Row& seen, Row& row) mutable {
                         const double noise = own(number, seen, unmoved);
                         for (int c = 0; c < row.width(); ++c) {
                           row.values[c] = unmoved.values[sources[c]];
                           row.slack[c] = unmoved.slack[sources[c]];
                         }
                         return noise;
                       }};
  };
}

Explainer ExplainByLookup(Predictor table, int64_t length,
                          RowPositions positions) {
  return [table = std::move(table), length, positions = std::move(positions)](
             const Sample& sample, bool) -> std::optional<Explanation> {
    Row found = sample.rows[0];
    if (found.width() < 2 || positions.axes > 1) return std::nullopt;
    RowFinder finder(table, length, found.width());
    std::vector<FoundId> ids;
    for (int i = 0; i < sample.size(); ++i) {
      const Point given = positions.at(sample.numbers[i]);
      if (const auto position = finder.Find(sample.rows[i], given[0], found)) {
        ids.push_back({sample.numbers[i], given, {*position}});
      }
    }
    if (2 * std::ssize(ids) < sample.size()) return std::nullopt;
    if (auto shifted = AsShift(finder, ids, sample, positions)) return shifted;
    if (std::ssize(ids) < sample.size()) return std::nullopt;
    return Explanation{{IdsFinding(ids, positions)},
                       [finder, positions, last = -1.0](
                           int64_t number, const Row& seen, Row& row) mutable {
                         last = finder.Find(seen, last + 1, row)
                                    .value_or(positions.at(number)[0]);
                         finder.Read(last, row);
                         return 0.0;
                       }};
  };
}

}  // namespace posenc::diagnose
