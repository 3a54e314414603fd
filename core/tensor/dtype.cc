#include "core/tensor/dtype.h"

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

}  // namespace posenc
