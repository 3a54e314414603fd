#include "core/inspect/diagnose/explain/uninitialized.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/report/value_findings.h"

namespace posenc::diagnose {
namespace {

double PredictAnything(int64_t /*number*/, const Row& /*seen*/, Row& row) {
  for (int c = 0; c < row.width(); ++c) row.Ignore(c);
  return 0;
}

}  // namespace

bool LooksUninitialized(const Sample& sample) {
  constexpr double kHuge = 1e15;
  int64_t all = 0;
  int64_t nonzero = 0;
  int64_t ones = 0;
  int64_t wild = 0;
  for (const Row& row : sample.rows) {
    for (const double value : row.values) {
      const double size = std::abs(value);
      ++all;
      nonzero += size > 0;
      ones += size == 1;
      // The lowest number of a dtype is a mask.
      wild += (size > kHuge && value > -3.3e38) ||
              (size > 0 && size < std::numeric_limits<float>::min());
    }
  }
  // Angles that underflow give tiny sines too, but their cosines are 1.
  return wild > 0 && 10 * wild >= nonzero && 5 * ones < all;
}

Explainer ExplainByUninitializedTable(Predictor expected) {
  return [expected = std::move(expected)](const Sample& sample,
                                          bool) -> std::optional<Explanation> {
    if (!LooksUninitialized(sample)) return std::nullopt;
    const Sample right = sample.Where([&](int i) {
      return Sample{{sample.numbers[i]}, {sample.rows[i]}}.Fits(expected);
    });
    const std::vector<bool> agree = sample.AgreeingChannels(expected);
    if (2 * right.size() > sample.size() ||
        2 * std::count(agree.begin(), agree.end(), true) > std::ssize(agree)) {
      return std::nullopt;
    }
    return Explanation{{UninitializedFinding(
                           "the table holds huge or tiny numbers at random")},
                       PredictAnything};
  };
}

Explainer ExplainByUninitializedFrequencies(Predictor expected,
                                            WaveModel model) {
  return
      [expected = std::move(expected), model = std::move(model)](
          const Sample& sample, bool widespread) -> std::optional<Explanation> {
        if (!widespread || model.axes > 1 || model.linear) return std::nullopt;
        const std::vector<bool> right = sample.AgreeingChannels(expected);
        const std::vector<bool> still = sample.AgreeingChannels(
            PredictWaves(model, {1, 1, [](int64_t) { return Point{}; }}));
        std::set<int> wrong;
        std::set<int> moving;
        for (int c = 0; c < std::ssize(right); ++c) {
          const int pair = model.channels[c].pair;
          if (pair >= 0 && !right[c]) wrong.insert(pair);
          if (pair >= 0 && !still[c]) moving.insert(pair);
        }
        // Frequencies fall from pair to pair, so a slip stops only the last
        // ones.
        if (moving.empty() || *moving.rbegin() < std::ssize(moving) ||
            2 * std::ssize(moving) > model.pairs() + 1 ||
            2 * std::ssize(wrong) <= model.pairs() ||
            !std::includes(wrong.begin(), wrong.end(), moving.begin(),
                           moving.end())) {
          return std::nullopt;
        }
        return Explanation{
            {UninitializedFinding(absl::StrCat(
                model.pairs() - moving.size(), " of the ", model.pairs(),
                " frequencies are zero and the others are random"))},
            PredictAnything};
      };
}

}  // namespace posenc::diagnose
