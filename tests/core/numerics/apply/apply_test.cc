// The apply kernels against scalar arithmetic and MPFR's rounding, on every
// SIMD target, with random bit patterns: subnormals, infinities and NaNs
// included.

#include "core/numerics/apply/apply.h"

#include <bit>
#include <cmath>
#include <functional>
#include <random>

#include "core/numerics/simd/dispatch.h"
#include "core/tensor/bytes.h"
#include "core/tensor/dtype.h"
#include "tests/support/matchers.h"
#include "tests/support/reference.h"

namespace posenc {
namespace {

class ApplyTest : public testing::TestWithParam<v1::Dtype> {
 protected:
  static v1::Dtype dtype() { return GetParam(); }

  // One step of arithmetic. A double holds a float32 product exactly, and
  // rounds a sum so finely that rounding it again gives the float32 sum.
  static double Step(double exact) {
    return dtype() == v1::DTYPE_FLOAT64 ? exact : static_cast<float>(exact);
  }

  static double ToDtype(double value) {
    return std::isfinite(value) && value != 0 ? reference::Round(value, dtype())
                                              : value;
  }

  static double Scaled(double x, double scale) {
    return ToDtype(Step(x * Step(scale)));
  }

  // Half of them are any bits at all, and half are near 1, so that sums round.
  std::vector<std::byte> RandomElements(v1::Dtype type, int64_t count) {
    const int64_t size = DtypeSize(type);
    std::vector<std::byte> bytes(count * size);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(random_());
    for (int64_t i = 0; i < count; ++i) {
      std::byte& top = bytes[(i + 1) * size - 1];
      if (random_() % 2 == 0) top = (top & std::byte{0x80}) | std::byte{0x3F};
    }
    return bytes;
  }

  static void ExpectOnEveryTarget(
      const std::vector<double>& expected,
      const std::function<void(std::byte*)>& apply) {
    constexpr std::byte kGuard{0xA5};
    const int64_t size = DtypeSize(dtype());
    for (const std::string& target : AvailableSimdTargets()) {
      ASSERT_OK(ForceSimdTarget(target));
      std::vector<std::byte> memory((expected.size() + 2) * size, kGuard);
      apply(&memory[size]);
      ASSERT_EQ(memory[size - 1], kGuard);
      ASSERT_EQ(memory[memory.size() - size], kGuard);
      for (size_t i = 0; i < expected.size(); ++i) {
        const double actual = reference::Decode(dtype(), &memory[size], i);
        if (std::isnan(actual) && std::isnan(expected[i])) continue;
        ASSERT_EQ(std::bit_cast<uint64_t>(actual),
                  std::bit_cast<uint64_t>(expected[i]))
            << std::hexfloat << actual << ", not " << expected[i] << ", at "
            << i << " on " << target;
      }
    }
  }

 private:
  std::mt19937 random_{7};
};

TEST_P(ApplyTest, AddRoundsTheProductAndThenTheSum) {
  for (const int64_t width : {1, 7, 16, 33, 20011}) {
    for (const double scale : {1.0, std::sqrt(768.0), -0.001}) {
      const auto x = RandomElements(dtype(), 2 * width);
      const auto table = RandomElements(dtype(), 2 * width);
      const std::vector<const std::byte*> swapped = {&table[table.size() / 2],
                                                     table.data()};
      std::vector<double> expected;
      for (int64_t i = 0; i < 2 * width; ++i) {
        expected.push_back(ToDtype(
            Step(Scaled(reference::Decode(dtype(), x.data(), i), scale) +
                 reference::Decode(dtype(), swapped[i / width], i % width))));
      }
      ExpectOnEveryTarget(expected, [&](std::byte* out) {
        AddRows({dtype(), width, scale, x.data(), swapped}, out);
      });
    }
  }
}

TEST_P(ApplyTest, ConcatScalesOnlyTheEmbeddings) {
  constexpr int64_t kWidth = 19;
  constexpr int64_t kTableWidth = 5;
  const auto x = RandomElements(dtype(), 2 * kWidth);
  const auto table = RandomElements(dtype(), kTableWidth);
  for (const double scale : {1.0, 3.3}) {
    std::vector<double> expected;
    for (int64_t i = 0; i < 2 * kWidth; ++i) {
      expected.push_back(
          Scaled(reference::Decode(dtype(), x.data(), i), scale));
      for (int64_t j = 0; i % kWidth == kWidth - 1 && j < kTableWidth; ++j) {
        expected.push_back(reference::Decode(dtype(), table.data(), j));
      }
    }
    ExpectOnEveryTarget(expected, [&](std::byte* out) {
      ConcatRows(
          {dtype(), kWidth, scale, x.data(), {table.data(), table.data()}},
          kTableWidth, out);
    });
  }
}

TEST_P(ApplyTest, RotateRoundsEachProductAndTheSum) {
  const v1::Dtype table_dtype =
      dtype() == v1::DTYPE_FLOAT64 ? dtype() : v1::DTYPE_FLOAT32;
  for (int variant = 0; variant < 32; ++variant) {
    const Rotation rotation = {.start = variant & 1 ? 3 : 0,
                               .pairs = variant & 2 ? 1 : 213,
                               .interleaved = (variant & 4) != 0,
                               .inverse = (variant & 8) != 0};
    const double scale = variant & 16 ? 0.3 : 1;
    const int64_t width = 2 * (rotation.start + rotation.pairs);
    const auto x = RandomElements(dtype(), width);
    std::vector<std::byte> table(2 * rotation.pairs * DtypeSize(table_dtype));
    for (int64_t i = 0; i < 2 * rotation.pairs; ++i) {
      StoreElement(table_dtype, std::sin(i + variant),
                   &table[i * DtypeSize(table_dtype)]);
    }

    std::vector<double> expected;
    for (int64_t i = 0; i < width; ++i) {
      expected.push_back(
          Scaled(reference::Decode(dtype(), x.data(), i), scale));
    }
    for (int64_t i = 0; i < rotation.pairs; ++i) {
      double& u = expected[rotation.start + (rotation.interleaved ? 2 * i : i)];
      double& v = (&u)[rotation.interleaved ? 1 : rotation.pairs];
      const double c = reference::Decode(table_dtype, table.data(), i);
      const double s =
          reference::Decode(table_dtype, table.data(), rotation.pairs + i) *
          (rotation.inverse ? -1 : 1);
      std::tie(u, v) = std::pair(ToDtype(Step(Step(u * c) - Step(v * s))),
                                 ToDtype(Step(Step(u * s) + Step(v * c))));
    }
    ExpectOnEveryTarget(expected, [&](std::byte* out) {
      RotateRows({dtype(), width, scale, x.data(), {table.data()}}, rotation,
                 out);
    });
  }
}

INSTANTIATE_TEST_SUITE_P(Dtypes, ApplyTest,
                         testing::Values(v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT16,
                                         v1::DTYPE_BFLOAT16, v1::DTYPE_FLOAT64),
                         [](const auto& test) {
                           return std::string(DtypeName(test.param));
                         });

}  // namespace
}  // namespace posenc
