#include "core/inspect/diagnose/compare/compare_rows.h"

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/encodings/checked_spec.h"
#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/compare/error_stats.h"
#include "core/inspect/diagnose/report/value_findings.h"
#include "core/inspect/diagnose/report/wording.h"

namespace posenc::diagnose {
namespace {

v1::ErrorMap EmptyErrorMap(const Rows& rows) {
  constexpr int64_t kMostRows = 512;
  constexpr int64_t kMostColumns = 256;
  const auto ceil_div = [](int64_t a, int64_t b) { return (a + b - 1) / b; };
  v1::ErrorMap map;
  map.set_rows(rows.count);
  map.set_channels(rows.width);
  map.set_rows_per_cell(ceil_div(rows.count, kMostRows));
  map.set_channels_per_cell(ceil_div(rows.width, kMostColumns));
  const int64_t cells = ceil_div(rows.count, map.rows_per_cell()) *
                        ceil_div(rows.width, map.channels_per_cell());
  while (map.errors_size() < cells) map.add_errors(0);
  return map;
}

void AddToErrorMap(int64_t number, const Row& seen, const Row& expected,
                   v1::ErrorMap& map) {
  const int per_cell = map.channels_per_cell();
  const int columns = (seen.width() + per_cell - 1) / per_cell;
  float* const cells = map.mutable_errors()->mutable_data() +
                       number / map.rows_per_cell() * columns;
  for (int c = 0; c < seen.width(); ++c) {
    if (seen.slack[c] + expected.slack[c] == kInfinity &&
        std::isfinite(seen.values[c])) {
      continue;
    }
    const double error = std::abs(seen.values[c] - expected.values[c]);
    float& cell = cells[c / per_cell];
    cell = std::max<double>(cell, std::isnan(error) ? kInfinity : error);
  }
}

class RowComparison : public std::enable_shared_from_this<RowComparison> {
 public:
  RowComparison(Session& session, Rows rows, Expectation expectation,
                Continuation then)
      : session_(session),
        rows_(std::move(rows)),
        expectation_(std::move(expectation)),
        then_(std::move(then)),
        errors_(NewStats()),
        remaining_(NewStats()) {}

  void Compare() {
    v1::ErrorMap* map = nullptr;
    if (session_.want_error_map) {
      map = outcome_.details.mutable_error_map();
      *map = EmptyErrorMap(rows_);
    }
    ForEachRow(expectation_.predictor, errors_, map);
    Then(&RowComparison::Explain);
  }

 private:
  ErrorStats NewStats() const {
    return {rows_, session_.tolerance * expectation_.amplitude};
  }

  void Then(void (RowComparison::*step)()) {
    session_.steps.Then([self = shared_from_this(), step] { (*self.*step)(); });
  }

  void ForEachRow(const Predictor& predictor, ErrorStats& stats,
                  v1::ErrorMap* map) {
    session_.steps.ForEachRow(
        rows_, [predictor, &stats, map, expected = Row()](
                   int64_t number, const Row& seen) mutable {
          expected.Resize(seen.width());
          const double noise = predictor(number, seen, expected);
          stats.Add(number, seen, expected, noise);
          if (map != nullptr) AddToErrorMap(number, seen, expected, *map);
        });
    session_.steps.Then([&stats] { stats.Finish(); });
  }

  std::optional<Explanation> FindExplanation(const Sample& sample) const;
  std::optional<Explanation> ExplainBadRows(const Sample& sample,
                                            const Explainer& explain) const;
  void SayWhereIdsAreWrong(Finding& finding) const;
  void Explain();
  void CheckExplanation();
  void Conclude();

  Session& session_;
  const Rows rows_;
  const Expectation expectation_;
  const Continuation then_;
  ErrorStats errors_;  // Against the expectation.
  Outcome outcome_;

  std::optional<Explanation> explanation_;
  ErrorStats remaining_;  // Against the explanation.
  int attempts_ = 0;
};

std::optional<Explanation> RowComparison::FindExplanation(
    const Sample& sample) const {
  const BadValues& bad = errors_.finite();
  const bool widespread = bad.rows >= 3 && bad.values > 2 * bad.rows;
  for (const Explainer& explain : expectation_.explainers) {
    std::optional<Explanation> explanation = explain(sample, widespread);
    if (explanation && !explanation->findings.empty()) return explanation;
  }
  return std::nullopt;
}

// For a fault that only some rows have, as when a scaling changes midway.
std::optional<Explanation> RowComparison::ExplainBadRows(
    const Sample& sample, const Explainer& explain) const {
  const Sample bad = sample.Where([&](int i) {
    return !Sample{{sample.numbers[i]}, {sample.rows[i]}}.Fits(
        expectation_.predictor);
  });
  if (bad.size() < 3 || bad.size() == sample.size()) return std::nullopt;
  std::optional<Explanation> explanation = explain(bad, /*widespread=*/false);
  if (!explanation) return std::nullopt;
  for (Finding& finding : explanation->findings) {
    finding.fault = absl::StrCat("in ", RowsInWords(errors_.finite()),
                                 " only, ", finding.fault);
  }
  explanation->spec.reset();
  explanation->predictor = [usual = expectation_.predictor,
                            other = explanation->predictor](
                               int64_t number, const Row& seen, Row& expected) {
    const double noise = usual(number, seen, expected);
    return Agree(seen, expected, noise) ? noise : other(number, seen, expected);
  };
  return explanation;
}

// Ids that are read off the rows can explain any of them, and so hide a
// pattern.
void RowComparison::SayWhereIdsAreWrong(Finding& finding) const {
  const std::string& where = errors_.wrong().where;
  if (finding.code == v1::FINDING_CODE_WRONG_POSITION_IDS && !where.empty() &&
      errors_.wrong_rows().IsRegular()) {
    finding.fault = absl::StrCat("in ", where, " only, ", finding.fault);
  }
}

void RowComparison::Explain() {
  if (!errors_.finite()) return Conclude();
  const std::vector<int64_t>& more =
      (explanation_ ? remaining_ : errors_).examples();
  outcome_.examples.insert(outcome_.examples.end(), more.begin(), more.end());
  const Sample sample = Sample::Spread(rows_, outcome_.examples);
  const Explainer& untouched = expectation_.untouched;
  std::optional<Explanation> found;
  if (untouched) found = untouched(sample, true);
  if (untouched && !found) found = ExplainBadRows(sample, untouched);
  if (!found) {
    found = FindExplanation(sample);
    if (found) SayWhereIdsAreWrong(found->findings[0]);
  }
  // Some other spec would match any few wrong indices by chance.
  const bool has_indices =
      expectation_.spec && HoldsIndices(*expectation_.spec);
  if (!found && !explanation_ && !has_indices) {
    found = ExplainBadRows(sample, [this](const Sample& bad, bool) {
      return FindExplanation(bad);
    });
  }
  if (!found) return Conclude();

  explanation_ = std::move(found);
  remaining_ = NewStats();
  ForEachRow(explanation_->predictor, remaining_, nullptr);
  Then(&RowComparison::CheckExplanation);
}

// Rows outside the sample may need a more precise parameter, or another cause.
void RowComparison::CheckExplanation() {
  constexpr int kMostAttempts = 2;
  if (remaining_.wrong() && ++attempts_ < kMostAttempts) return Explain();
  Conclude();
}

void RowComparison::Conclude() {
  if (2 * remaining_.wrong().values > errors_.finite().values) {
    explanation_.reset();
  }
  std::vector<Finding>& findings = outcome_.findings;
  // Memory that was never written explains its NaNs too.
  const bool is_garbage = explanation_ && explanation_->findings[0].code ==
                                              v1::FINDING_CODE_UNINITIALIZED;
  if (errors_.non_finite() && !is_garbage) {
    findings.push_back(NonFiniteFinding(errors_.non_finite()));
  }
  if (explanation_) {
    explanation_->findings[0].evidence = remaining_.flat() && errors_.wrong()
                                             ? errors_.wrong()
                                             : errors_.finite();
    findings.insert(findings.end(), explanation_->findings.begin(),
                    explanation_->findings.end());
  }
  const ErrorStats& left = explanation_ ? remaining_ : errors_;
  if (left.flat()) {
    findings.push_back(
        FlatRowsFinding(left.flat(), rows_.count, expectation_.use));
  }
  if (left.wrong()) {
    const bool comes_first =
        left.flat() && left.wrong().rows > left.flat().rows;
    findings.insert(findings.end() - (comes_first ? 1 : 0),
                    WrongValuesFinding(left, rows_));
  }

  const std::optional<v1::EncodingSpec>& spec = expectation_.spec;
  const bool unexplained =
      left.wrong() && findings.back().code == v1::FINDING_CODE_MISMATCH;
  if (unexplained && spec && !spec->has_learned() &&
      !FindPattern(left, rows_) &&
      left.wrong().max_error < 0.01 * expectation_.amplitude) {
    findings.back().fix =
        "they are close, so look for an approximate sine, a step in a narrower "
        "dtype, or a table that was trained a little";
  }
  if (left.drift() && !unexplained && !is_garbage) {
    findings.push_back(
        DriftFinding(left.drift(), session_.tolerance,
                     spec && spec->rotary().compatibility() ==
                                 v1::COMPATIBILITY_TRANSFORMERS_FLOAT32));
  } else if (left.max_noise() > 0 && !left.wrong()) {
    outcome_.notes.push_back(absl::StrCat(
        "Float32 noise in the angles reaches ", Show(left.max_noise(), 2),
        ", within the tolerance of ", Show(session_.tolerance), "."));
  }

  v1::Diagnosis& details = outcome_.details;
  details.set_max_error(errors_.max_error());
  if (spec) *details.mutable_spec() = *spec;
  const auto& fitted = explanation_ ? explanation_->spec : spec;
  if (fitted && !unexplained) *details.mutable_fitted_spec() = *fitted;
  then_(std::move(outcome_));
}

}  // namespace

void CompareAndExplain(Session& session, Rows rows, Expectation expectation,
                       Continuation then) {
  std::make_shared<RowComparison>(session, std::move(rows),
                                  std::move(expectation), std::move(then))
      ->Compare();
}

}  // namespace posenc::diagnose
