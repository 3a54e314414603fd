#include "core/inspect/diagnose/checks/check_frequencies.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/explain/uninitialized.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/report/frequency_findings.h"
#include "core/inspect/diagnose/report/value_findings.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

// A float32 power, and the steps of a scaling after it, are off by this much.
constexpr double kFloat32Slack = 1e-5;

class FrequencyCheck {
 public:
  FrequencyCheck(const DumpView& view, int count) : rows_(view.Cut(count)) {
    rows_.Read(0, row_);
    const Format narrowest = NarrowestFormat(Sample::Of(rows_, {0}));
    format_ = Epsilon(narrowest) > Epsilon(view.stored_format())
                  ? narrowest
                  : view.stored_format();
  }

  // Whether they are positive and fall, as no row of a table does.
  bool Falls() const {
    const std::vector<double>& x = row_.values;
    return x.back() >= 0 && x.back() < x[0] &&
           std::is_sorted(x.begin(), x.end(), std::greater());
  }
  double first() const { return row_.values[0]; }

  std::optional<Finding> FindGarbage() const;
  Outcome Compare(const Formula& formula) const;
  std::optional<Outcome> Identify() const;

 private:
  bool is_narrow() const {
    return Epsilon(format_) > Epsilon(Format::kFloat32);
  }

  // With `rounded`, they may have been computed in their 16-bit format.
  double Slack(int i, bool rounded) const {
    const double value = row_.values[i];
    return row_.slack[i] + kFloat32Slack * std::abs(value) +
           (rounded ? Precision::Of(format_).SlackAt(value) : 0);
  }

  BadValues Differences(const std::vector<double>& expected,
                        bool rounded) const;
  FrequencyCandidate Fit(const Formula& formula) const;

  Rows rows_;
  Row row_;
  Format format_;
};

BadValues FrequencyCheck::Differences(const std::vector<double>& expected,
                                      bool rounded) const {
  BadValues bad;
  for (int i = 0; i < row_.width(); ++i) {
    if (!(std::abs(row_.values[i] - expected[i]) <= Slack(i, rounded))) {
      bad.Add(0, i, row_.values[i], expected[i]);
    }
  }
  bad.place = rows_.Map().Locate(0, bad.first_channel);
  return bad;
}

std::optional<Finding> FrequencyCheck::FindGarbage() const {
  const std::vector<double>& x = row_.values;
  const auto count = [&](auto test) {
    return std::count_if(x.begin(), x.end(), test);
  };
  const int64_t zeros = count([](double value) { return value == 0; });
  if (zeros == row_.width()) {
    Finding finding = UninitializedFinding("every frequency is zero");
    finding.equivalents = {v1::FINDING_CODE_CONSTANT_ROWS};
    return finding;
  }
  const int64_t negative = count([](double value) { return value < 0; });
  const bool is_ladder = std::is_sorted(x.begin(), x.end()) ||
                         std::is_sorted(x.rbegin(), x.rend());
  const bool is_odd = LooksUninitialized(Sample::Of(rows_, {0})) ||
                      2 * zeros > row_.width() ||
                      (negative > 0 && negative + zeros < row_.width());
  if (count([](double value) { return !std::isfinite(value); }) == 0 &&
      (!is_odd || (is_ladder && x[0] > 1e-9 && x[0] < 1e9))) {
    return std::nullopt;
  }
  return UninitializedFinding("the frequencies are zeros or random numbers");
}

// The simplest frequencies that agree, which may be the formula's own.
FrequencyCandidate FrequencyCheck::Fit(const Formula& formula) const {
  FrequencyCandidate own = FrequencyCandidate::Own(formula);
  if (!Differences(own.frequencies, is_narrow())) return own;
  std::vector<Estimate> fitted;
  fitted.reserve(row_.width());
  for (int i = 0; i < row_.width(); ++i) {
    fitted.push_back({row_.values[i], Slack(i, is_narrow())});
  }
  for (FrequencyCandidate& candidate : ProposeFrequencies(formula, fitted)) {
    if (!Differences(candidate.frequencies, is_narrow())) {
      return std::move(candidate);
    }
  }
  return {.kind = FrequencyCandidate::kFree,
          .frequencies = row_.values,
          .spec = formula.spec};
}

Outcome FrequencyCheck::Compare(const Formula& formula) const {
  Outcome outcome = {.summary = absl::StrCat(
                         "These are the encoding's ", row_.width(),
                         formula.model.linear ? " slopes." : " frequencies.")};
  outcome.details.set_precision(DtypeOf(format_));
  // Rounded slopes change every bias by the same small share, which does no
  // harm.
  const BadValues bad = Differences(formula.model.frequencies,
                                    formula.model.linear && is_narrow());
  if (!bad) {
    *outcome.details.mutable_fitted_spec() = formula.spec;
    return outcome;
  }
  if (std::optional<Finding> garbage = FindGarbage()) {
    outcome.findings = {*std::move(garbage)};
  } else {
    const FrequencyCandidate fit = Fit(formula);
    if (fit.kind != FrequencyCandidate::kExpected) {
      outcome.findings = {FrequencyFinding(formula, fit, RowSource::kTable)};
      std::erase(outcome.findings[0].equivalents,
                 v1::FINDING_CODE_WRONG_POSITION_IDS);
    }
    if (is_narrow() && !formula.model.linear &&
        fit.kind != FrequencyCandidate::kRounded &&
        (fit.kind == FrequencyCandidate::kFree ||
         Differences(fit.frequencies, /*rounded=*/false))) {
      outcome.findings.push_back(RoundedFrequenciesFinding(formula, format_));
    }
    if (const auto spec = fit.ToSpec()) {
      *outcome.details.mutable_fitted_spec() = *spec;
    }
  }
  outcome.findings[0].evidence = bad;
  return outcome;
}

std::optional<Outcome> FrequencyCheck::Identify() const {
  const std::optional<Formula> usual =
      Formula::Of(PlainRotary(2 * row_.width(), v1::PAIRING_HALF));
  if (!usual) return std::nullopt;
  const FrequencyCandidate fit = Fit(*usual);
  if (fit.kind > FrequencyCandidate::kNamed) return std::nullopt;
  const std::optional<Formula> formula = Formula::Of(*fit.ToSpec());
  if (!formula) return std::nullopt;
  Outcome outcome = Compare(*formula);
  outcome.summary =
      absl::StrCat("These are the ", row_.width(),
                   " frequencies of RoPE or of a sinusoid with the base ",
                   Show(BaseOf(formula->spec)), ".");
  outcome.notes = {"The pairing is a guess: frequencies do not show it."};
  *outcome.details.mutable_spec() = formula->spec;
  return outcome;
}

}  // namespace

std::optional<Outcome> CheckFrequencies(const Question& question) {
  const DumpView& view = question.subject.values;
  const std::vector<int64_t> shape = view.shape();
  const int64_t count = ElementCount(shape);
  if (question.subject.sines || !IsFloat(view.dump.info().dtype()) ||
      count < 2 || count > kMaxWidth / 2 ||
      *std::max_element(shape.begin(), shape.end()) != count) {
    return std::nullopt;
  }
  const FrequencyCheck check(view, count);
  if (!question.reference) {
    if (count < 4 || !check.Falls() || check.first() != 1) return std::nullopt;
    return check.Identify();
  }
  v1::EncodingSpec spec = question.reference->spec();
  if (spec.has_rotary()) spec.mutable_rotary()->set_reversed(false);
  const std::optional<Formula> formula = Formula::Of(spec);
  if (!formula) return std::nullopt;
  if (formula->model.pairs() != count) {
    if (!spec.has_rotary() || shape.size() > 1 || count < 4 || !check.Falls() ||
        check.first() != 1) {
      return std::nullopt;
    }
    return Outcome::Fault({v1::FINDING_CODE_SHAPE_MISMATCH,
                           absl::StrCat("these are ", count,
                                        " frequencies, but the encoding has ",
                                        formula->model.pairs()),
                           "check the rotated width, which has one frequency "
                           "for each two channels"});
  }
  // A row of ALiBi's table has as many values as there are slopes.
  if (spec.has_alibi() && (shape.size() > 1 || question.positions.stated)) {
    return std::nullopt;
  }
  // [1, pairs] may also be the cosines at one position.
  const bool may_be_row = shape.size() > 1 && shape.back() == count;
  if (may_be_row && (question.positions.stated || !check.Falls())) {
    return std::nullopt;
  }
  return check.Compare(*formula);
}

}  // namespace posenc::diagnose
