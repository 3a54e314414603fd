#include "core/encodings/families/alibi.h"

#include <bit>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "core/base/text.h"
#include "core/encodings/families/alibi_kernel.h"
#include "core/encodings/field_checks.h"
#include "core/numerics/exact/rounding.h"
#include "core/numerics/simd/dispatch.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// A head's slope is 2^(-max_bias x this). The division is by a power of two, so
// it is exact.
double SlopeExponent(const v1::AlibiSpec& spec, int head_of_slice) {
  const int head = spec.first_head() + head_of_slice;
  const int whole = std::bit_floor(static_cast<unsigned>(spec.heads()));
  return (head < whole ? head + 1 : head - whole + 0.5) / whole;
}

// Exact if it is a power of two. Any other slope is irrational, so its products
// are never ties.
Real Slope(const v1::AlibiSpec& spec, int head_of_slice, int bits) {
  return Exp2(Real(-spec.max_bias(), bits) *
              SlopeExponent(spec, head_of_slice));
}

class AlibiEncoding : public Encoding {
 public:
  explicit AlibiEncoding(AlibiSlopes plan) : plan_(std::move(plan)) {}

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override {
    FillAlibiRows(plan_, positions.coordinates, dtype, out);
    return absl::OkStatus();
  }

  void Describe(v1::EncodingDescription& description) const override {
    description.mutable_slopes()->Add(plan_.slopes.begin(),
                                      plan_.slopes.begin() + plan_.heads);
  }

  int64_t bytes() const override {
    return sizeof(*this) + 3 * plan_.slopes.size() * sizeof(double);
  }

 private:
  AlibiSlopes plan_;
};

}  // namespace

void SetDefaults(v1::AlibiSpec& spec) {
  spec.set_max_bias(8);
  spec.set_compatibility(v1::COMPATIBILITY_EXACT);
}

absl::StatusOr<Signature> Normalize(v1::AlibiSpec& spec) {
  POSENC_RETURN_IF_ERROR(CheckInteger("heads", spec.heads(), 1, kMaxWidth));
  POSENC_RETURN_IF_ERROR(CheckReal("max_bias", spec.max_bias(), 1e-3, 64));
  POSENC_RETURN_IF_ERROR(
      CheckInteger("first_head", spec.first_head(), 0, spec.heads() - 1));
  const int rest = spec.heads() - spec.first_head();
  if (!spec.has_head_count()) spec.set_head_count(rest);
  POSENC_RETURN_IF_ERROR(
      CheckInteger("head_count", spec.head_count(), 1, rest));
  if (spec.compatibility() != v1::COMPATIBILITY_EXACT &&
      spec.compatibility() != v1::COMPATIBILITY_FALCON_BFLOAT16) {
    return InvalidArgument("compatibility is ",
                           v1::Compatibility_Name(spec.compatibility()),
                           "; for ALiBi, use exact or Falcon's bfloat16");
  }
  return Signature{.row_shape = {spec.head_count()}};
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::AlibiSpec& spec) {
  // The slope, the product and an end of the interval each round by 2^-53.
  constexpr double kProductError = 4 * 0x1p-53;
  AlibiSlopes plan = {
      .heads = spec.head_count(),
      .bfloat16_steps =
          spec.compatibility() == v1::COMPATIBILITY_FALCON_BFLOAT16,
      .precise =
          [spec](int head, double position, v1::Dtype dtype) {
            return RoundCorrectly(dtype, [&](int bits) -> Estimate {
              const Real value = Slope(spec, head, bits) * position;
              return {value, Ldexp(Abs(value), kGuardBits - bits)};
            });
          },
  };
  for (int head = 0; head < plan.heads; ++head) {
    const Real slope = Slope(spec, head, 128);
    plan.slopes.push_back(
        plan.bfloat16_steps
            ? RoundToDtype(v1::DTYPE_BFLOAT16, slope.ToOddDouble())
            : slope.ToDouble());
    plan.slope_lows.push_back((slope - plan.slopes.back()).ToDouble());
    plan.errors.push_back(plan.bfloat16_steps || slope.exact() ? 0
                                                               : kProductError);
  }
  plan.slopes.resize(plan.heads + kMaxLanes);
  plan.slope_lows.resize(plan.heads + kMaxLanes);
  plan.errors.resize(plan.heads + kMaxLanes);
  return std::make_unique<AlibiEncoding>(std::move(plan));
}

std::string Summarize(const v1::AlibiSpec& spec) {
  std::string text = absl::StrCat(
      "ALiBi for ", spec.heads(), " heads, with slopes down to 2^-",
      FormatReal(spec.max_bias()),
      ". A row holds slope * (key index - query index) for ",
      spec.head_count() == spec.heads()
          ? "each head."
          : absl::StrCat("heads ", spec.first_head(), " to ",
                         spec.first_head() + spec.head_count() - 1, "."));
  if (spec.compatibility() == v1::COMPATIBILITY_FALCON_BFLOAT16) {
    text +=
        " Both factors and their product are rounded to bfloat16, as in "
        "Falcon.";
  }
  return text;
}

std::vector<double> ApproximateSlopes(const v1::AlibiSpec& spec) {
  std::vector<double> slopes(spec.head_count());
  for (int head = 0; head < spec.head_count(); ++head) {
    slopes[head] = std::exp2(-spec.max_bias() * SlopeExponent(spec, head));
  }
  return slopes;
}

std::vector<v1::AlibiSpec> LikelyHeadSlices(const v1::AlibiSpec& spec) {
  const int count = spec.head_count();
  std::vector<v1::AlibiSpec> slices;
  for (const int heads :
       {spec.heads(), count, 2 * count, 4 * count, 8 * count}) {
    for (int first = 0; first + count <= heads; first += count) {
      v1::AlibiSpec& slice = slices.emplace_back(spec);
      slice.set_heads(heads);
      slice.set_first_head(first);
    }
  }
  return slices;
}

}  // namespace posenc
