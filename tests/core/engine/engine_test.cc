#include "core/engine/engine.h"

#include <cmath>
#include <set>
#include <vector>

#include "core/tensor/tensor_info.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::Pointwise;
using Floats = std::vector<float>;

// A row is the sine and the cosine of its position.
v1::EncodingSpec OnePair() {
  return Proto<v1::EncodingSpec>("sinusoidal {dim: 2}");
}

Floats SinesAndCosines(const std::vector<double>& positions, double plus = 0) {
  Floats values;
  for (const double position : positions) {
    values.push_back(std::sin(position) + plus);
    values.push_back(std::cos(position) + plus);
  }
  return values;
}

std::vector<double> CountFrom(double first, int count) {
  std::vector<double> numbers(count);
  for (double& number : numbers) number = first++;
  return numbers;
}

auto AreNear(const Floats& values) {
  return Pointwise(FloatNear(2e-7), values);
}

TEST(EngineTest, FindsAMethodByItsPath) {
  const Method* method =
      Engine::FindMethod("/posenc.v1.StoreService/GetVersion");
  ASSERT_NE(method, nullptr);
  EXPECT_EQ(method->service(), "posenc.v1.StoreService");
  EXPECT_EQ(method->name(), "GetVersion");
  EXPECT_EQ(Engine::FindMethod("/posenc.v1.EncodingService/GetVersion"),
            nullptr);
  EXPECT_EQ(Engine::FindMethod(""), nullptr);
}

TEST(EngineTest, KnowsWhichMethodsChangeTheStore) {
  std::set<absl::string_view> writers;
  for (const Method& method : Engine::Methods()) {
    if (method.writes) writers.insert(method.name());
  }
  EXPECT_THAT(writers, ElementsAre("CreateTable", "DeleteVersion",
                                   "PublishTable", "ResizeTable"));
}

TEST(EngineTest, FillsARangeOfSeveralChunksAndAList) {
  Engine engine;
  Floats out(2 * 140'000);
  ASSERT_OK(engine.FillTable(
      OnePair(), Proto<v1::Positions>("range {start: -5 length: 140000}"),
      v1::DTYPE_UNSPECIFIED, AsMutableBytes(out)));
  EXPECT_THAT(out, AreNear(SinesAndCosines(CountFrom(-5, 140'000))));

  out.resize(4);
  ASSERT_OK(engine.FillTable(OnePair(),
                             Proto<v1::Positions>("reals {values: [9, 0.5]}"),
                             v1::DTYPE_FLOAT32, AsMutableBytes(out)));
  EXPECT_THAT(out, AreNear(SinesAndCosines({9, 0.5})));
  EXPECT_EQ(engine.Info().cache().blocks_built(), 0);
}

TEST(EngineTest, AppliesAnEncodingAtSharedAndAtOwnPositions) {
  Engine engine;
  v1::EncodeHeader header;
  *header.mutable_spec() = OnePair();
  *header.mutable_input() = MakeTensorInfo(v1::DTYPE_FLOAT32, {140'000, 2});
  Floats ones(2 * 140'000, 1);
  Floats out(ones.size());
  ASSERT_OK(engine.Apply(header, AsBytes(ones), {}, AsMutableBytes(out)));
  EXPECT_THAT(out, AreNear(SinesAndCosines(CountFrom(0, 140'000), 1)));

  const std::vector<double> positions = CountFrom(0.5, 140'000);
  *header.mutable_token_positions() =
      MakeTensorInfo(v1::DTYPE_FLOAT64, {140'000, 1});
  ASSERT_OK(engine.Apply(header, AsBytes(ones), AsBytes(positions),
                         AsMutableBytes(out)));
  EXPECT_THAT(out, AreNear(SinesAndCosines(positions, 1)));
}

TEST(EngineTest, ABufferOfTheWrongSizeIsNamedAndNothingIsWritten) {
  Engine engine;
  Floats out(6, 7);
  EXPECT_THAT(
      engine.FillTable(OnePair(), Proto<v1::Positions>("range {length: 2}"),
                       v1::DTYPE_FLOAT32, AsMutableBytes(out)),
      IsInvalid("out has 24 bytes", "16"));

  v1::EncodeHeader header;
  *header.mutable_spec() = OnePair();
  *header.mutable_input() = MakeTensorInfo(v1::DTYPE_FLOAT32, {2, 2});
  const Floats four(4);
  EXPECT_THAT(engine.Apply(header, AsBytes(four), {}, AsMutableBytes(out)),
              IsInvalid("out has 24 bytes"));
  header.mutable_input()->set_shape(0, 3);
  EXPECT_THAT(engine.Apply(header, AsBytes(four), {}, AsMutableBytes(out)),
              IsInvalid("embeddings has 16 bytes"));
  EXPECT_THAT(out, Each(7));
}

TEST(EngineTest, WarmsUntilItIsToldToStop) {
  Engine engine;
  const auto request = Proto<v1::GetTableRequest>(
      "spec {sinusoidal {dim: 256}} positions {range {length: 4096}}");
  EXPECT_EQ(ValueOf(engine.CacheBytesFor(request)), 4 * kMiB);
  int asked = 0;
  ASSERT_OK(engine.Warm(request, [&] { return asked++ == 1; }));
  EXPECT_EQ(engine.Info().cache().blocks_built(), 1);
  ASSERT_OK(engine.Warm(request, [] { return false; }));
  EXPECT_EQ(engine.Info().cache().blocks_built(), 4);
}

}  // namespace
}  // namespace posenc
