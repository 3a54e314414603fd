#include "core/tensor/dtype.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

static_assert(std::endian::native == std::endian::little,
              "Tensors are little-endian on the wire and in memory alike.");

struct DtypeFacts {
  v1::Dtype dtype = v1::DTYPE_UNSPECIFIED;
  absl::string_view name = "unspecified";
  absl::string_view short_name;
  int64_t size = 0;
  bool is_float = false;
};

constexpr std::array<DtypeFacts, 6> kDtypes = {{
    {v1::DTYPE_FLOAT32, "float32", "fp32", 4, true},
    {v1::DTYPE_FLOAT16, "float16", "fp16", 2, true},
    {v1::DTYPE_BFLOAT16, "bfloat16", "bf16", 2, true},
    {v1::DTYPE_FLOAT64, "float64", "fp64", 8, true},
    {v1::DTYPE_INT32, "int32", "i32", 4, false},
    {v1::DTYPE_INT64, "int64", "i64", 8, false},
}};

DtypeFacts FactsOf(v1::Dtype dtype) {
  for (const DtypeFacts& facts : kDtypes) {
    if (facts.dtype == dtype) return facts;
  }
  return {};
}

template <typename T>
T Load(const std::byte* element) {
  T value;
  std::memcpy(&value, element, sizeof(T));
  return value;
}

template <typename T>
void Store(T value, std::byte* element) {
  std::memcpy(element, &value, sizeof(T));
}

// Rounds to a 16-bit format with `fraction_bits` after its sign and exponent.
uint16_t Narrow(double value, int fraction_bits) {
  const int infinity = 0x7FFF >> fraction_bits << fraction_bits;
  if (std::isnan(value)) return 0x7FFF;
  const int sign = std::signbit(value) ? 0x8000 : 0;
  const int bias = (1 << (14 - fraction_bits)) - 1;
  const int exponent = std::max(std::ilogb(value), 1 - bias);
  if (exponent > bias) return sign | infinity;
  const auto significand = static_cast<int>(
      std::nearbyint(std::ldexp(std::abs(value), fraction_bits - exponent)));
  // The significand's leading bit, and a carry out of it, add to the exponent.
  return sign | (((exponent + bias - 1) << fraction_bits) + significand);
}

double WidenFloat16(uint16_t bits) {
  const int exponent = (bits >> 10) & 0x1F;
  const int fraction = bits & 0x3FF;
  double magnitude = std::ldexp(fraction + 0x400, exponent - 25);
  if (exponent == 0) magnitude = std::ldexp(fraction, -24);
  if (exponent == 0x1F) {
    magnitude = fraction == 0 ? std::numeric_limits<double>::infinity()
                              : std::numeric_limits<double>::quiet_NaN();
  }
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

}  // namespace

int64_t DtypeSize(v1::Dtype dtype) { return FactsOf(dtype).size; }

bool IsFloat(v1::Dtype dtype) { return FactsOf(dtype).is_float; }

absl::string_view DtypeName(v1::Dtype dtype) { return FactsOf(dtype).name; }

absl::StatusOr<v1::Dtype> ParseDtype(absl::string_view name) {
  for (const DtypeFacts& facts : kDtypes) {
    if (absl::EqualsIgnoreCase(name, facts.name) ||
        absl::EqualsIgnoreCase(name, facts.short_name)) {
      return facts.dtype;
    }
  }
  return InvalidArgument(
      Quote(name),
      " is not a dtype; use float32, float16, bfloat16 or float64");
}

double ElementAsDouble(v1::Dtype dtype, const std::byte* element) {
  switch (dtype) {
    case v1::DTYPE_FLOAT32:
      return Load<float>(element);
    case v1::DTYPE_FLOAT16:
      return WidenFloat16(Load<uint16_t>(element));
    case v1::DTYPE_BFLOAT16:
      return std::bit_cast<float>(uint32_t{Load<uint16_t>(element)} << 16);
    case v1::DTYPE_FLOAT64:
      return Load<double>(element);
    case v1::DTYPE_INT32:
      return Load<int32_t>(element);
    case v1::DTYPE_INT64:
      return static_cast<double>(Load<int64_t>(element));
    default:
      return std::numeric_limits<double>::quiet_NaN();
  }
}

void StoreElement(v1::Dtype dtype, double value, std::byte* element) {
  switch (dtype) {
    case v1::DTYPE_FLOAT32:
      return Store(static_cast<float>(value), element);
    case v1::DTYPE_FLOAT16:
      return Store(Narrow(value, 10), element);
    case v1::DTYPE_BFLOAT16:
      return Store(Narrow(value, 7), element);
    case v1::DTYPE_INT32:
      return Store(static_cast<int32_t>(value), element);
    case v1::DTYPE_INT64:
      return Store(static_cast<int64_t>(value), element);
    default:
      return Store(value, element);
  }
}

double RoundToDtype(v1::Dtype dtype, double value) {
  std::array<std::byte, sizeof(double)> element;
  StoreElement(dtype, value, element.data());
  return ElementAsDouble(dtype, element.data());
}

}  // namespace posenc
