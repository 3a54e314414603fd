#include "core/inspect/diagnose/expectation.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/noise_guard.h"
#include "core/inspect/diagnose/row_explainer.h"
#include "core/inspect/diagnose/slip_explainer.h"
#include "core/inspect/diagnose/spec_neighbours.h"
#include "core/inspect/diagnose/wave_explainer.h"

namespace posenc::diagnose {
namespace {

using PredictAt = std::function<Predictor(const Placement&)>;

// Adds what can be tried on any table that has a row for each position.
void AddRowExplainers(const PredictAt& predict_at, int64_t length,
                      const Setting& setting, Expectation& expectation) {
  std::vector<Explainer>& explainers = expectation.explainers;
  explainers.push_back(ExplainByTrying([=] {
    std::vector<Explanation> moved;
    moved.reserve(setting.misplacements.size());
    for (const auto& [placement, finding] : setting.misplacements) {
      moved.push_back({{finding}, predict_at(placement)});
    }
    return moved;
  }));
  explainers.push_back(ExplainByFactor(expectation.predictor, 1, setting.use));
  explainers.push_back(ExplainByChannelOrder(expectation.predictor));
  if (length == 0) return;
  explainers.push_back(ExplainByLookup(predict_at(Consecutive(length)), length,
                                       setting.positions));
}

}  // namespace

Expectation ExpectSpec(Session& session, const Reference& reference,
                       const std::optional<Formula>& formula,
                       const Setting& setting) {
  Expectation expectation = {.use = setting.use, .spec = reference.spec()};
  if (formula) {
    const double amplitude = formula->model.amplitude;
    const Predictor exact = reference.Predict(setting.positions, *formula);
    expectation.predictor = GuardNoise(exact, formula->model);
    expectation.amplitude = std::abs(amplitude);
    expectation.explainers = {
        ExplainByWaves(QuestionFor(*formula, setting)),
        ExplainByFactor(expectation.predictor, amplitude, setting.use),
        ExplainByChannelOrder(expectation.predictor)};
    if (!formula->model.linear) {
      expectation.explainers.push_back(ExplainByDigits(exact));
      expectation.explainers.push_back(
          ExplainByMissingFunction(exact, formula->model.channels));
    }
    return expectation;
  }
  expectation.predictor = reference.Predict(setting.positions);
  expectation.explainers = {ExplainByTrying([&session, reference, setting] {
    return NeighboursOf(session, reference, setting.positions);
  })};
  AddRowExplainers(
      [reference](const Placement& at) { return reference.Predict(at); },
      reference.checked().signature().domain.length.value_or(0), setting,
      expectation);
  return expectation;
}

Expectation ExpectTable(const Rows& table, const Setting& setting) {
  const PredictAt predict_at = [table](const Placement& positions) {
    return [=](int64_t number, const Row&, Row& expected) {
      const double position = positions.at(number)[0];
      const bool has_row = position >= 0 && position < table.count;
      if (has_row) table.Read(position, expected);
      for (int c = 0; c < expected.width(); ++c) {
        if (!has_row || !std::isfinite(expected.values[c])) expected.Ignore(c);
      }
      return 0.0;
    };
  };
  Expectation expectation = {.predictor = predict_at(setting.positions),
                             .use = setting.use};
  AddRowExplainers(predict_at, table.count, setting, expectation);
  return expectation;
}

WaveQuestion QuestionFor(const Formula& formula, const Setting& setting) {
  WaveQuestion question = {
      .formula = formula,
      .coordinates = formula.Coordinates(setting.positions),
      .use = setting.use};
  for (const auto& [placement, finding] : setting.misplacements) {
    question.misplacements.push_back({formula.Coordinates(placement), finding});
  }
  for (Misplacement& mixup : MixedUpAxes(question.coordinates)) {
    question.misplacements.push_back(std::move(mixup));
  }
  return question;
}

Placement Consecutive(int64_t count) {
  return {count, 1,
          [](int64_t row) { return Point{static_cast<double>(row)}; }};
}

}  // namespace posenc::diagnose
