#include "core/inspect/diagnose/explain/formula_slips.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/str_cat.h"

namespace posenc::diagnose {
namespace {

// The right angle is pos / base ** (k / dim), with k = 2i for pair i.
struct Terms {
  double pos;
  double k;
  double dim;
  double base;
};

struct Slip {
  const char* cause;
  const char* code;  // With "k" where the exponent's numerator goes.
  double (*angle)(const Terms&);
  double (*factor)(const Terms&) = nullptr;  // Multiplies the sine or cosine.
};

constexpr char kBracket[] = "a bracket is misplaced";
constexpr char kSign[] = "the exponent has the wrong sign";
constexpr char kInteger[] = "an integer division drops the fraction";
constexpr char kProduct[] = "the power is written as a product";

constexpr Slip kSlips[] = {
    {kInteger, "pos / base ** (k // dim)",
     [](const Terms& t) {
       return t.pos / std::pow(t.base, std::floor(t.k / t.dim));
     }},
    {kInteger, "pos // base ** (k / dim)",
     [](const Terms& t) {
       return std::floor(t.pos / std::pow(t.base, t.k / t.dim));
     }},
    {kInteger, "pos * exp(k * (-log(base) // dim))",
     [](const Terms& t) {
       return t.pos * std::exp(t.k * std::floor(-std::log(t.base) / t.dim));
     }},
    {kSign, "pos * base ** (k / dim)",
     [](const Terms& t) { return t.pos * std::pow(t.base, t.k / t.dim); }},
    {kBracket, "pos / base ** k / dim",
     [](const Terms& t) { return t.pos / std::pow(t.base, t.k) / t.dim; }},
    {kBracket, "pos / (base ** k / dim)",
     [](const Terms& t) { return t.pos / std::pow(t.base, t.k) * t.dim; }},
    {kBracket, "pos / (base / dim) ** k",
     [](const Terms& t) { return t.pos / std::pow(t.base / t.dim, t.k); }},
    {kBracket, "(pos / base) ** (k / dim)",
     [](const Terms& t) { return std::pow(t.pos / t.base, t.k / t.dim); }},
    {kBracket, "pos * exp(k) * -log(base) / dim",
     [](const Terms& t) {
       return t.pos * std::exp(t.k) * -std::log(t.base) / t.dim;
     }},
    {kBracket, "sin(pos) / base ** (k / dim)",
     [](const Terms& t) { return t.pos; },
     [](const Terms& t) { return std::pow(t.base, -t.k / t.dim); }},
    {kProduct, "pos / base * (k / dim)",
     [](const Terms& t) { return t.pos / t.base * t.k / t.dim; }},
};

// The numerator k, for pair i and channel c.
struct Numerator {
  const char* code;
  int per_pair;
  int per_cosine;
};

constexpr Numerator kNumerators[] = {{"2i for pair i", 2, 0},
                                     {"c for channel c", 2, 1},
                                     {"2c for channel c", 4, 2},
                                     {"4i for pair i", 4, 0},
                                     {"i for pair i", 1, 0}};

Predictor PredictSlip(const Slip& slip, const Numerator& numerator,
                      const Formula& formula, const RowPositions& positions) {
  const v1::EncodingSpec& spec = formula.spec;
  const double dim =
      spec.has_rotary()
          ? spec.rotary().rotary_dim()
          : spec.sinusoidal().dim() - 2 * spec.sinusoidal().frequency_shift();
  return [&slip, &numerator, model = formula.model, positions, dim,
          base = BaseOf(spec)](int64_t number, const Row&, Row& row) {
    const double position = positions.at(number)[0] + model.offsets[0];
    for (int c = 0; c < row.width(); ++c) {
      const auto [pair, cosine] = model.channels[c];
      const double k =
          pair * numerator.per_pair + (cosine ? numerator.per_cosine : 0);
      const Terms terms = {position, k, dim, base};
      const double angle = slip.angle(terms);
      const double size =
          pair < 0 ? 0
                   : model.amplitude *
                         (slip.factor == nullptr ? 1 : slip.factor(terms));
      row.values[c] = size * (cosine ? std::cos(angle) : std::sin(angle));
      // A float32 power magnifies the rounding of its exponent.
      row.slack[c] =
          std::abs(size) * kFloat32Noise * (1 + 16 * std::abs(angle));
      if (!(row.slack[c] <= std::abs(size))) row.Ignore(c);
    }
    return 0.0;
  };
}

// Whether the prediction differs clearly from the right rows, and from row to
// row, so that a match means something.
bool IsTelling(const Predictor& slipped, const Predictor& right,
               const Sample& sample) {
  constexpr int kFewestValues = 6;
  int telling = 0;
  Row one = sample.rows[0];
  Row other = one;
  for (int i = 0; i < sample.size() && telling < kFewestValues; ++i) {
    const Row& seen = sample.rows[i];
    slipped(sample.numbers[i], seen, one);
    right(sample.numbers[i], seen, other);
    for (int c = 0; c < seen.width(); ++c) {
      const double slack = 8 * (one.slack[c] + seen.slack[c]);
      telling += std::abs(one.values[c] - other.values[c]) > slack &&
                 std::abs(seen.values[c] - sample.rows[0].values[c]) > slack;
    }
  }
  return telling >= kFewestValues;
}

}  // namespace

Explainer ExplainBySlips(Formula formula, RowPositions positions) {
  return [formula = std::move(formula), positions = std::move(positions)](
             const Sample& sample, bool) -> std::optional<Explanation> {
    const v1::EncodingSpec& spec = formula.spec;
    const bool is_plain =
        spec.has_rotary()
            ? spec.rotary().scaling_case() == v1::RotarySpec::SCALING_NOT_SET &&
                  !spec.rotary().has_axes()
            : spec.has_sinusoidal();
    // With two pairs, too many formulas give the same rows.
    if (!is_plain || formula.model.pairs() < 3) return std::nullopt;
    const double shift = spec.sinusoidal().frequency_shift();
    const std::string fix = absl::StrCat(
        "use the angle pos / base ** (2 * i / ",
        shift == 0 ? "dim" : absl::StrCat("(dim - ", 2 * shift, ")"),
        ") for pair i");
    for (const Numerator& numerator : kNumerators) {
      for (const Slip& slip : kSlips) {
        const Predictor predictor =
            PredictSlip(slip, numerator, formula, positions);
        if (!sample.Fits(predictor) ||
            !IsTelling(predictor, PredictWaves(formula.model, positions),
                       sample)) {
          continue;
        }
        return Explanation{
            {{v1::FINDING_CODE_WRONG_FREQUENCIES,
              absl::StrCat(slip.cause, ": the code computes ", slip.code,
                           ", with k = ", numerator.code),
              fix}},
            predictor};
      }
    }
    return std::nullopt;
  };
}

}  // namespace posenc::diagnose
