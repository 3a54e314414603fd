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

// Writes the later rows first, as another thread might.
Floats ResultOf(const absl::StatusOr<std::unique_ptr<ResultWriter>>& opened) {
  EXPECT_OK(opened.status());
  if (!opened.ok()) return {};
  const ResultWriter& writer = **opened;
  Floats out(writer.rows() * writer.row_bytes() / sizeof(float));
  std::byte* const bytes = AsMutableBytes(out).data();
  EXPECT_OK(writer.Write(1, writer.rows() - 1, bytes + writer.row_bytes()));
  EXPECT_OK(writer.Write(0, 1, bytes));
  return out;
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

TEST(EngineTest, FillsARangeAndAListWithoutTheCache) {
  Engine engine;
  const auto table_at = [&](const std::string& positions) {
    auto request = Proto<v1::GetTableRequest>(positions);
    *request.mutable_spec() = OnePair();
    return ResultOf(engine.FillTable(request));
  };
  EXPECT_THAT(table_at("positions {range {start: -5 length: 140000}}"),
              AreNear(SinesAndCosines(CountFrom(-5, 140'000))));
  EXPECT_THAT(table_at("positions {reals {values: [9, 0.5]}}"),
              AreNear(SinesAndCosines({9, 0.5})));
  EXPECT_EQ(engine.Info().cache().blocks_built(), 0);
}

TEST(EngineTest, AppliesAnEncodingAtSharedAndAtOwnPositions) {
  Engine engine;
  v1::EncodeHeader header;
  *header.mutable_spec() = OnePair();
  *header.mutable_input() = MakeTensorInfo(v1::DTYPE_FLOAT32, {140'000, 2});
  const Floats ones(2 * 140'000, 1);
  EXPECT_THAT(ResultOf(engine.Apply(header, AsBytes(ones), {})),
              AreNear(SinesAndCosines(CountFrom(0, 140'000), 1)));

  const std::vector<double> positions = CountFrom(0.5, 140'000);
  *header.mutable_token_positions() =
      MakeTensorInfo(v1::DTYPE_FLOAT64, {140'000, 1});
  EXPECT_THAT(ResultOf(engine.Apply(header, AsBytes(ones), AsBytes(positions))),
              AreNear(SinesAndCosines(positions, 1)));
}

TEST(EngineTest, EmbeddingsOfTheWrongSizeAreRefused) {
  Engine engine;
  v1::EncodeHeader header;
  *header.mutable_spec() = OnePair();
  *header.mutable_input() = MakeTensorInfo(v1::DTYPE_FLOAT32, {3, 2});
  EXPECT_THAT(engine.Apply(header, AsBytes(Floats(4)), {}).status(),
              IsInvalid("embeddings has 16 bytes", "24"));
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
