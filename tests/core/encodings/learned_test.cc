// The learned family, read through the cache.

#include <algorithm>
#include <cmath>
#include <fstream>
#include <random>

#include "core/encodings/cache/table.h"
#include "core/numerics/simd/convert.h"
#include "core/numerics/simd/dispatch.h"
#include "core/tensor/dtype.h"
#include "tests/core/store/publishing.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

class LearnedTest : public testing::Test {
 protected:
  absl::StatusOr<CheckedSpec> Check(const std::string& learned) {
    return CheckedSpec::Create(
        Proto<v1::EncodingSpec>("learned {" + learned + "}"), &store);
  }

  static Floats Unpack(const SharedBytes& bytes) {
    Floats values(bytes.size() / sizeof(float));
    std::copy_n(bytes.data(), bytes.size(), AsMutableBytes(values).data());
    return values;
  }

  // The rows of a Positions message in text, or of the whole table.
  absl::StatusOr<Floats> Rows(const std::string& learned,
                              const std::string& wanted = "") {
    POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec, Check(learned));
    POSENC_ASSIGN_OR_RETURN(
        const RequestedPositions positions,
        RequestedPositions::Create("positions", Proto<v1::Positions>(wanted),
                                   spec.signature().domain));
    PositionList list;
    for (int64_t i = 0; i < positions.size(); ++i) positions.AppendTo(list, i);
    const Table table = ValueOf(Table::Open(cache, spec, v1::DTYPE_FLOAT32));
    return Unpack(ValueOf(table.Compute(list)));
  }

  TempDir directory;
  Store store{directory.path()};
  TableCache cache{kGiB, &store};
};

TEST_F(LearnedTest, PositionReadsItsRowPlusTheOffset) {
  ValueOf(Publish(store, "name: 't' rules { offset: 2 }",
                  {{kPosition, Counting(4)}, {kToken, {9}}}));
  EXPECT_EQ(ValueOf(Rows("name: 't'")), (Floats{2, 3}));
  EXPECT_EQ(ValueOf(Rows("name: 't' raw_tensor: TENSOR_ROLE_POSITION")),
            Counting(4));
  EXPECT_EQ(ValueOf(Rows("name: 't' raw_tensor: TENSOR_ROLE_TOKEN")),
            Floats{9});
  EXPECT_THAT(Rows("name: 't' raw_tensor: TENSOR_ROLE_TOKEN_TYPE"),
              Fails(absl::StatusCode::kNotFound, "only position and token"));
  EXPECT_THAT(Rows("name: 't'", "integers { values: -1 }"),
              Fails(absl::StatusCode::kOutOfRange, "-1"));
  EXPECT_THAT(Rows("name: 't'", "reals { values: 0.5 }"),
              IsInvalid("integers"));
}

TEST_F(LearnedTest, CapacityLeavesOutTheRowsUpToThePaddingId) {
  ValueOf(Publish(
      store, "name: 't' rules { offset: 4 padding_row: 3 padding_token_id: 3 }",
      {{kPosition, Counting(514)}}));
  EXPECT_EQ(ValueOf(store.Open("t"))->info().capacity(), 510);
  EXPECT_THAT(Rows("name: 't'", "range { length: 512 }"),
              Fails(absl::StatusCode::kOutOfRange, "position 511", "510 rows"));
}

TEST_F(LearnedTest, PastTheEndIsRefusedUnlessARuleIsChosen) {
  ValueOf(Publish(store, "name: 't'", {{kPosition, Counting(512)}}));
  const auto is_refused = Fails(absl::StatusCode::kOutOfRange, "512 rows");
  EXPECT_THAT(Rows("name: 't'", "range { length: 1024 }"),
              testing::AllOf(is_refused, Fails(absl::StatusCode::kOutOfRange,
                                               "position 1023")));

  const std::string truncated = "name: 't' past_end: PAST_END_TRUNCATE";
  EXPECT_EQ(ValueOf(Rows(truncated, "range { start: 510 length: 9 }")),
            (Floats{510, 511}));
  EXPECT_EQ(ValueOf(Rows(truncated, "range { start: 600 length: 9 }")),
            Floats{});
  EXPECT_THAT(Rows(truncated, "integers { values: [1, 512] }"), is_refused);

  const std::string clamped = "name: 't' past_end: PAST_END_CLAMP";
  EXPECT_EQ(ValueOf(Rows(clamped,
                         "integers { values: [9007199254740992, 510, 512] }")),
            (Floats{511, 510, 511}));
  EXPECT_THAT(Rows(clamped, "range { start: -1 length: 2 }"), is_refused);
  const Table table =
      ValueOf(Table::Open(cache, ValueOf(Check(clamped)), v1::DTYPE_FLOAT32));
  EXPECT_EQ(Unpack(ValueOf(table.ReadRange(510, 3, Access::kUsual)).bytes),
            (Floats{510, 511, 511}));
  EXPECT_EQ(
      Unpack(ValueOf(table.ReadRange(1LL << 40, 2, Access::kUsual)).bytes),
      (Floats{511, 511}));
}

TEST_F(LearnedTest, InterpolationFollowsTheChosenCornerConvention) {
  ValueOf(Publish(store, "name: 't' rules { offset: 1 }",
                  {{kPosition, {7, 0, 1}}}));
  const auto stretched = [&](const std::string& resampling) {
    return Rows("name: 't' past_end: PAST_END_INTERPOLATE " + resampling);
  };
  EXPECT_EQ(ValueOf(stretched("resampling { shape: 4 }")),
            (Floats{0, 0.25, 0.75, 1}));
  EXPECT_EQ(ValueOf(stretched("resampling { shape: 4 align_corners: true }")),
            (Floats{0, 1.F / 3, 2.F / 3, 1}));
  EXPECT_EQ(ValueOf(stretched("resampling { shape: 1 }")), (Floats{0, 1}));
  EXPECT_THAT(stretched(""), IsInvalid("spec.learned.resampling is not set"));
  EXPECT_THAT(stretched("resampling { shape: [2, 2] }"),
              IsInvalid("sequence of 2"));
  EXPECT_THAT(stretched("resampling { shape: 0 }"),
              IsInvalid("resampling.shape"));
  EXPECT_THAT(Rows("name: 't' resampling { shape: 4 }"),
              IsInvalid("resampling is set"));
}

TEST_F(LearnedTest, FingerprintFollowsTheContentAndNotTheName) {
  const auto fingerprint = [&](const std::string& learned) {
    return ValueOf(Check(learned)).fingerprint();
  };
  ValueOf(Publish(store, "name: 'a'", {{kPosition, {1, 2}}}));
  ValueOf(Publish(store, "name: 'b'", {{kPosition, {1, 3}}}));
  ValueOf(Publish(store, "name: 'b' source: 'x'", {{kPosition, {1, 2}}}));
  ValueOf(Publish(store, "name: 'b' rules { offset: 1 }", {}));
  const std::string a = fingerprint("name: 'a'");
  EXPECT_EQ(fingerprint("name: 'b' version: 2 past_end: PAST_END_REFUSE"), a);
  EXPECT_NE(fingerprint("name: 'b' version: 1"), a);
  EXPECT_NE(fingerprint("name: 'b' version: 3"), a);
  EXPECT_NE(fingerprint("name: 'a' past_end: PAST_END_CLAMP"), a);

  const v1::LearnedSpec normalized =
      ValueOf(Check("name: 'b'")).normalized().learned();
  EXPECT_EQ(normalized.version(), 3);
  EXPECT_THAT(Check("name: 'a' digest: '" + normalized.digest() + "'"),
              Fails(absl::StatusCode::kAborted, "spec.learned.digest", "a@1"));
}

TEST_F(LearnedTest, ScatteredRowsAreRightWhateverTheCacheHolds) {
  constexpr int kDim = 1000;
  constexpr int kRows = 1500;
  ValueOf(Publish(store, "name: 't' rules { offset: 1 }",
                  {{kPosition, Counting((kRows + 1) * kDim, -kDim)}}, kDim));
  PositionList list;
  for (int i = 0; i < 40; ++i) list.coordinates.push_back(i * 617 % kRows);
  for (const int64_t budget : {kMiB, kGiB}) {
    TableCache cache(budget, &store);
    const Table table = ValueOf(
        Table::Open(cache, ValueOf(Check("name: 't'")), v1::DTYPE_FLOAT64));
    const GatheredRows gathered = ValueOf(table.Gather(list, Access::kUsual));
    for (int i = 0; i < list.size(); ++i) {
      EXPECT_EQ(
          ElementAsDouble(v1::DTYPE_FLOAT64, gathered.rows[i] + 8 * (kDim - 1)),
          (list.coordinates[i] + 1) * kDim - 1);
    }
    EXPECT_LE(cache.Info().resident_bytes(), budget);
    EXPECT_EQ(cache.Info().blocks_built() > 0, budget == kGiB);
  }
}

TEST_F(LearnedTest, ScatteredReadNoticesDamageToABlockThatItHasChecked) {
  ValueOf(Publish(store, "name: 't'", {{kPosition, Counting(4096, 0)}}, 4));
  const auto version = ValueOf(store.Open("t", 1));
  const std::unique_ptr<TensorSource> source =
      version->ReadScattered(kPosition);
  float value = 0;
  const MutableByteSpan out(reinterpret_cast<std::byte*>(&value), 4);
  for (const int index : {7, 4095, 1000}) {
    ASSERT_OK(source->Read(4 * index, out));
    EXPECT_EQ(value, index);
  }

  std::fstream(directory.Path("tables/t/1.safetensors"))
          .seekp(-1, std::ios::end)
      << 'x';
  EXPECT_OK(source->Read(0, out));
  EXPECT_THAT(source->Read(4 * 4095, out),
              Fails(absl::StatusCode::kDataLoss, "checksum"));
}

TEST(ConvertValuesTest, RoundsOnceOnEveryTarget) {
  // A near miss of a tie in each 16-bit type, an overflow and two subnormals.
  std::vector<double> values = {1 + 0x1p-8 + 0x1p-40,
                                1 + 0x1p-11 + 0x1p-40,
                                65520,
                                0x1.8p-24,
                                0x1p-130,
                                -0.0};
  std::mt19937 random(1);
  while (values.size() < 1003) {
    const auto significand = static_cast<int16_t>(random());
    values.push_back(
        std::ldexp(significand, static_cast<int>(random() % 160) - 160));
  }
  const auto pack = [](v1::Dtype dtype, const std::vector<double>& list) {
    std::vector<std::byte> bytes(list.size() * DtypeSize(dtype));
    for (size_t i = 0; i < list.size(); ++i) {
      StoreElement(dtype, list[i], &bytes[i * DtypeSize(dtype)]);
    }
    return bytes;
  };
  const auto dtypes = {v1::DTYPE_FLOAT16, v1::DTYPE_BFLOAT16, v1::DTYPE_FLOAT32,
                       v1::DTYPE_FLOAT64};
  for (const std::string& target : AvailableSimdTargets()) {
    ASSERT_OK(ForceSimdTarget(target));
    for (const v1::Dtype from : dtypes) {
      std::vector<double> stored = values;
      for (double& value : stored) value = RoundToDtype(from, value);
      for (const v1::Dtype to : dtypes) {
        std::vector<std::byte> converted(stored.size() * DtypeSize(to));
        ConvertValues(pack(from, stored), from, to, converted.data());
        EXPECT_TRUE(converted == pack(to, stored))
            << DtypeName(from) << " to " << DtypeName(to) << " on " << target;
      }
    }
  }
  ASSERT_OK(ForceSimdTarget(AvailableSimdTargets().front()));
}

}  // namespace
}  // namespace posenc
