#include "core/inspect/measure/measure.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/numerics/apply/apply.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

using diagnose::Format;

// These keep a call to one quick step, within the memory of a small call.
constexpr int64_t kMaxMeasuredPositions = 256;
constexpr int64_t kMaxHeldValues = int64_t{1} << 17;
constexpr int64_t kMaxDriftValues = int64_t{1} << 20;
constexpr int64_t kMaxRecipeValues = int64_t{1} << 16;

int64_t WidthOf(const CheckedSpec& spec) {
  return ElementCount(spec.signature().row_shape);
}

absl::Status CheckAmount(absl::string_view field, int64_t rows, int64_t width,
                         int64_t max_values) {
  if (rows <= max_values / width) return absl::OkStatus();
  return InvalidArgument(field, " has ", rows, " positions, and at a width of ",
                         width, " the limit is ", max_values / width,
                         "; ask for fewer");
}

absl::StatusOr<PositionList> ListPositions(absl::string_view field,
                                           const v1::Positions& given,
                                           const CheckedSpec& spec,
                                           int64_t width) {
  POSENC_ASSIGN_OR_RETURN(
      const RequestedPositions positions,
      RequestedPositions::Create(field, given, spec.signature().domain));
  POSENC_RETURN_IF_ERROR(
      CheckAmount(field, positions.size(), width,
                  std::min(kMaxHeldValues, kMaxMeasuredPositions * width)));
  PositionList list = {.axes = positions.axes()};
  for (int64_t i = 0; i < positions.size(); ++i) positions.AppendTo(list, i);
  return list;
}

absl::StatusOr<std::vector<double>> ExactRows(TableCache& cache,
                                              const CheckedSpec& spec,
                                              const PositionList& positions) {
  POSENC_ASSIGN_OR_RETURN(const auto plan, cache.GetPlan(spec));
  std::vector<double> rows(positions.size() * WidthOf(spec));
  if (rows.empty()) return rows;
  POSENC_RETURN_IF_ERROR(
      plan->FillAt(positions, v1::DTYPE_FLOAT64, AsMutableBytes(rows).data()));
  return rows;
}

// With several sums, so that the compiler can use vector instructions.
double Dot(const double* a, const double* b, int64_t count) {
  std::array<double, 4> sums = {};
  int64_t i = 0;
  for (; i + 4 <= count; i += 4) {
    for (int lane = 0; lane < 4; ++lane) {
      sums[lane] += a[i + lane] * b[i + lane];
    }
  }
  for (; i < count; ++i) sums[0] += a[i] * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

void AppendFloat32(double value, std::string& bytes) {
  std::array<std::byte, sizeof(float)> element;
  StoreElement(v1::DTYPE_FLOAT32, value, element.data());
  absl::StrAppend(&bytes, AsText(element));
}

// The dot product of each row of `left` with each row of `right`.
v1::MeasureResponse Products(const std::vector<double>& left,
                             const std::vector<double>& right, int64_t width) {
  v1::MeasureResponse response;
  for (size_t i = 0; i < left.size(); i += width) {
    for (size_t j = 0; j < right.size(); j += width) {
      AppendFloat32(Dot(&left[i], &right[j], width),
                    *response.mutable_matrix());
    }
  }
  return response;
}

absl::StatusOr<v1::MeasureResponse> MeasureSimilarity(
    TableCache& cache, const CheckedSpec& spec, const v1::Positions& given) {
  if (HoldsIndices(spec.normalized())) {
    return InvalidArgument(
        "spec gives indices, which have no direction to compare; measure the "
        "table that they index");
  }
  const int64_t width = WidthOf(spec);
  POSENC_ASSIGN_OR_RETURN(const PositionList positions,
                          ListPositions("similarity", given, spec, width));
  POSENC_ASSIGN_OR_RETURN(std::vector<double> rows,
                          ExactRows(cache, spec, positions));
  for (size_t first = 0; first < rows.size(); first += width) {
    double* const row = &rows[first];
    const double length = std::sqrt(Dot(row, row, width));
    if (length == 0) continue;
    for (int64_t i = 0; i < width; ++i) row[i] /= length;
  }
  return Products(rows, rows, width);
}

// `vector` as each row of the RoPE `table` rotates it.
absl::StatusOr<std::vector<double>> RotateByEachRow(
    absl::string_view field,
    const google::protobuf::RepeatedField<double>& vector,
    const CheckedSpec& spec, const std::vector<double>& table) {
  const v1::RotarySpec& rope = spec.normalized().rotary();
  if (vector.size() != rope.head_dim()) {
    return InvalidArgument(field, " has ", vector.size(),
                           " values, but head_dim is ", rope.head_dim(),
                           "; make them equal");
  }
  for (const double value : vector) {
    if (!std::isfinite(value)) {
      return InvalidArgument(field, " has the value ", FormatReal(value),
                             "; use finite numbers");
    }
  }
  std::vector<const std::byte*> rows;
  for (size_t first = 0; first < table.size(); first += WidthOf(spec)) {
    rows.push_back(reinterpret_cast<const std::byte*>(&table[first]));
  }
  std::vector<double> rotated(rows.size() * vector.size());
  RotateRows({v1::DTYPE_FLOAT64, vector.size(), /*scale=*/1,
              AsBytes(vector).data(), rows, /*stride=*/0},
             Rotation::Of(rope), AsMutableBytes(rotated).data());
  return rotated;
}

absl::StatusOr<v1::MeasureResponse> MeasureScores(
    TableCache& cache, const CheckedSpec& spec,
    const v1::ScoresQuestion& question) {
  if (!spec.normalized().has_rotary()) {
    return InvalidArgument("scores are for RoPE; give a rotary spec");
  }
  const int64_t width = spec.normalized().rotary().head_dim();
  POSENC_ASSIGN_OR_RETURN(
      const PositionList positions,
      ListPositions("scores.positions", question.positions(), spec, width));
  POSENC_ASSIGN_OR_RETURN(const std::vector<double> table,
                          ExactRows(cache, spec, positions));
  POSENC_ASSIGN_OR_RETURN(
      const std::vector<double> queries,
      RotateByEachRow("scores.query", question.query(), spec, table));
  POSENC_ASSIGN_OR_RETURN(
      const std::vector<double> keys,
      RotateByEachRow("scores.key", question.key(), spec, table));
  return Products(queries, keys, width);
}

struct RecipeSteps {
  v1::Recipe name;
  std::optional<diagnose::Rounding> rounding;  // None if the angles are exact.
  Format values = Format::kFloat32;
};

constexpr RecipeSteps kRecipes[] = {
    {v1::RECIPE_EXACT_FLOAT32, std::nullopt},
    {v1::RECIPE_EXACT_BFLOAT16, std::nullopt, Format::kBfloat16},
    {v1::RECIPE_FLOAT32,
     {{Format::kFloat32, Format::kFloat32, Format::kFloat32}}},
    {v1::RECIPE_BFLOAT16_FREQUENCIES,
     {{Format::kFloat32, Format::kBfloat16, Format::kFloat32}}},
    {v1::RECIPE_BFLOAT16_POSITIONS,
     {{Format::kBfloat16, Format::kFloat32, Format::kFloat32}}},
};

absl::StatusOr<CheckedSpec> WithCompatibility(const CheckedSpec& spec,
                                              v1::Compatibility mode) {
  v1::EncodingSpec changed = spec.normalized();
  if (changed.has_rotary()) changed.mutable_rotary()->set_compatibility(mode);
  return CheckedSpec::Create(changed);
}

// The formula of `spec`, with the frequencies that float32 code starts from.
absl::StatusOr<diagnose::WaveModel> UsualFormula(TableCache& cache,
                                                 const CheckedSpec& spec) {
  POSENC_ASSIGN_OR_RETURN(
      const CheckedSpec usual,
      WithCompatibility(spec, v1::COMPATIBILITY_TRANSFORMERS_FLOAT32));
  POSENC_ASSIGN_OR_RETURN(const auto plan, cache.GetPlan(usual));
  v1::EncodingDescription description;
  plan->Describe(description);
  const std::optional<diagnose::Formula> formula =
      diagnose::Formula::Of(spec.normalized());
  if (!formula.has_value()) return absl::InternalError("spec has no formula");
  diagnose::WaveModel model = formula->model;
  const auto& frequencies = description.waves().frequencies();
  model.frequencies.assign(frequencies.begin(), frequencies.end());
  return model;
}

absl::Status CheckRanges(const v1::DriftQuestion& question,
                         const CheckedSpec& spec) {
  if (question.ranges_size() > kMaxMeasuredPositions) {
    return InvalidArgument("drift.ranges has ", question.ranges_size(),
                           " entries; give at most ", kMaxMeasuredPositions);
  }
  int64_t total = 0;
  for (const v1::PositionRange& range : question.ranges()) {
    if (range.length() < 1) {
      return InvalidArgument("drift.ranges has the length ", range.length(),
                             "; give each at least one position");
    }
    POSENC_RETURN_IF_ERROR(spec.signature().domain.CheckRange(
        "drift.ranges", range.start(), range.length()));
    POSENC_RETURN_IF_ERROR(CheckAmount("one of drift.ranges", range.length(),
                                       WidthOf(spec), kMaxHeldValues));
    total += range.length();
  }
  return CheckAmount("drift.ranges", total, WidthOf(spec),
                     question.want_rows() ? kMaxRecipeValues : kMaxDriftValues);
}

// Returns the largest error. Appends the rows to `rows`, unless that is null.
double FollowRecipe(const RecipeSteps& steps, diagnose::WaveModel formula,
                    const PositionList& positions, const double* exact,
                    std::string* rows) {
  diagnose::Row row;
  row.Resize(static_cast<int>(formula.channels.size()));
  formula.rounding = steps.rounding.value_or(diagnose::Rounding());
  diagnose::WaveEvaluator evaluator(std::move(formula));

  double largest = 0;
  for (const double position : positions.coordinates) {
    if (steps.rounding.has_value()) {
      evaluator.Evaluate({position}, row);
    } else {
      row.values.assign(exact, exact + row.width());
    }
    for (const double unrounded : row.values) {
      const double value = diagnose::RoundTo(steps.values, unrounded);
      largest = std::max(largest, std::abs(value - *exact++));
      if (rows != nullptr) AppendFloat32(value, *rows);
    }
  }
  return largest;
}

absl::StatusOr<v1::MeasureResponse> MeasureDrift(
    TableCache& cache, const CheckedSpec& given,
    const v1::DriftQuestion& question) {
  if (!(given.normalized().has_sinusoidal() ||
        given.normalized().has_rotary()) ||
      given.signature().domain.axes != 1) {
    return InvalidArgument(
        "drift is for sines and cosines of one axis; give a sinusoidal spec, "
        "or a rotary one without axes");
  }
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec,
                          WithCompatibility(given, v1::COMPATIBILITY_EXACT));
  POSENC_RETURN_IF_ERROR(CheckRanges(question, spec));
  POSENC_ASSIGN_OR_RETURN(const diagnose::WaveModel formula,
                          UsualFormula(cache, spec));
  v1::MeasureResponse response;
  for (const RecipeSteps& steps : kRecipes) {
    response.add_recipes()->set_recipe(steps.name);
  }
  for (const v1::PositionRange& range : question.ranges()) {
    PositionList positions;
    for (int64_t i = 0; i < range.length(); ++i) {
      positions.coordinates.push_back(static_cast<double>(range.start() + i));
    }
    POSENC_ASSIGN_OR_RETURN(const std::vector<double> exact,
                            ExactRows(cache, spec, positions));
    for (int i = 0; i < response.recipes_size(); ++i) {
      v1::RecipeDrift& drift = *response.mutable_recipes(i);
      drift.add_max_errors(
          FollowRecipe(kRecipes[i], formula, positions, exact.data(),
                       question.want_rows() ? drift.mutable_rows() : nullptr));
    }
  }
  return response;
}

}  // namespace

absl::StatusOr<v1::MeasureResponse> Measure(TableCache& cache,
                                            const v1::MeasureRequest& request) {
  POSENC_ASSIGN_OR_RETURN(const std::shared_ptr<const CheckedSpec> spec,
                          cache.specs().Check(request.spec()));
  if (request.has_similarity()) {
    return MeasureSimilarity(cache, *spec, request.similarity());
  }
  if (request.has_scores()) {
    return MeasureScores(cache, *spec, request.scores());
  }
  if (request.has_drift()) return MeasureDrift(cache, *spec, request.drift());
  return InvalidArgument(
      "there is no question; set similarity, scores or drift");
}

}  // namespace posenc
