#include "core/inspect/diagnose/compare/expectation.h"

#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/explain/channel_axes.h"
#include "core/inspect/diagnose/explain/formula_slips.h"
#include "core/inspect/diagnose/explain/row_explainer.h"
#include "core/inspect/diagnose/explain/similar_specs.h"
#include "core/inspect/diagnose/explain/uninitialized.h"
#include "core/inspect/diagnose/explain/value_explainer.h"
#include "core/inspect/diagnose/explain/variants.h"
#include "core/inspect/diagnose/explain/wave_explainer.h"
#include "core/inspect/diagnose/predict/noise_guard.h"

namespace posenc::diagnose {
namespace {

using PredictAt = std::function<Predictor(const RowPositions&)>;

// Adds what can be tried on any table that has a row for each position.
void AddRowExplainers(const PredictAt& predict_at, int64_t length,
                      const RowContext& context, Expectation& expectation) {
  std::vector<Explainer>& explainers = expectation.explainers;
  explainers.push_back(ExplainByTrying([=] {
    std::vector<Explanation> moved;
    moved.reserve(context.position_mistakes.size());
    for (const auto& [placement, finding] : context.position_mistakes) {
      moved.push_back({{finding}, predict_at(placement)});
    }
    return moved;
  }));
  explainers.push_back(ExplainByFactor(expectation.predictor, 1, context.use));
  explainers.push_back(ExplainByChannelOrder(expectation.predictor));
  explainers.push_back(ExplainByUninitializedTable(expectation.predictor));
  if (length == 0) return;
  explainers.push_back(ExplainByLookup(predict_at(Consecutive(length)), length,
                                       context.positions));
}

}  // namespace

Expectation ExpectSpec(Session& session, const Reference& reference,
                       const std::optional<Formula>& formula,
                       const RowContext& context, const Rows& rows) {
  Expectation expectation = {.use = context.use, .spec = reference.spec()};
  if (formula) {
    const double amplitude = formula->model.amplitude;
    const Predictor exact = reference.Predict(context.positions, *formula);
    expectation.predictor = GuardNoise(exact, formula->model);
    expectation.amplitude = std::abs(amplitude);
    const WaveProblem problem = WaveProblemFor(*formula, context);
    // If many channels follow another axis, the search may have a name for it.
    constexpr double kFewChannels = 1.0 / 3;
    expectation.explainers = {
        ExplainBySlips(*formula, context.positions),
        ExplainByUninitializedTable(expectation.predictor),
        ExplainByUninitializedFrequencies(expectation.predictor,
                                          formula->model),
        ExplainByChannelAxes(formula->model, problem.coordinates, rows,
                             kFewChannels),
        ExplainByWaves(problem),
        ExplainByChannelAxes(formula->model, problem.coordinates, rows, 1),
        ExplainByFactor(expectation.predictor, amplitude, context.use),
        ExplainByChannelOrder(expectation.predictor)};
    if (!formula->model.linear) {
      expectation.explainers.push_back(ExplainByDigits(exact));
      expectation.explainers.push_back(
          ExplainByMissingFunction(exact, formula->model.channels));
    }
    return expectation;
  }
  expectation.predictor = reference.Predict(context.positions);
  expectation.explainers = {ExplainByTrying([&session, reference, context] {
    return ExplanationsFromSimilarSpecs(session, reference, context.positions);
  })};
  AddRowExplainers(
      [reference](const RowPositions& at) { return reference.Predict(at); },
      reference.checked().signature().domain.length.value_or(0), context,
      expectation);
  return expectation;
}

Expectation ExpectTable(const Rows& table, const RowContext& context) {
  const PredictAt predict_at = [table](const RowPositions& positions) {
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
  Expectation expectation = {.predictor = predict_at(context.positions),
                             .use = context.use};
  AddRowExplainers(predict_at, table.count, context, expectation);
  return expectation;
}

WaveProblem WaveProblemFor(const Formula& formula, const RowContext& context) {
  WaveProblem question = {.formula = formula,
                          .coordinates = formula.Coordinates(context.positions),
                          .use = context.use};
  for (const auto& [placement, finding] : context.position_mistakes) {
    question.position_mistakes.push_back(
        {formula.Coordinates(placement), finding});
  }
  for (PositionMistake& mixup : MixedUpAxes(question.coordinates)) {
    question.position_mistakes.push_back(std::move(mixup));
  }
  return question;
}

}  // namespace posenc::diagnose
