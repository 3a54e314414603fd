#include "core/encodings/cache/table.h"

#include "tests/support/matchers.h"
#include "tests/support/reference.h"

namespace posenc {
namespace {

// Rows of 64 KiB, and so blocks of 16 rows.
constexpr int64_t kRowBytes = 65536;

class TableTest : public testing::Test {
 protected:
  Table Open(const std::string& fields = "",
             v1::Dtype dtype = v1::DTYPE_FLOAT32) {
    const auto spec =
        Proto<v1::EncodingSpec>("sinusoidal { dim: 16384 " + fields + " }");
    return ValueOf(
        Table::Open(cache_, ValueOf(CheckedSpec::Create(spec)), dtype));
  }

  static CheckedBytes Read(const Table& table, int64_t first, int64_t rows) {
    return ValueOf(table.ReadRange(first, rows, Access::kUsual));
  }

  // Channel 0 is the sine of the position itself.
  static void ExpectRowOf(double position, const std::byte* row) {
    const reference::Evaluator sine(
        Proto<v1::EncodingSpec>("sinusoidal { dim: 1 }"));
    EXPECT_EQ(reference::Decode(v1::DTYPE_FLOAT32, row, 0),
              reference::Round(sine.Row({position})[0], v1::DTYPE_FLOAT32))
        << position;
  }

  int64_t blocks_built() const { return cache_.Info().blocks_built(); }

 private:
  TableCache cache_{64 * kMiB};
};

TEST_F(TableTest, RangesEndAtTheirBlockAndAreNotCopied) {
  const CheckedBytes block = Read(Open(), 0, 100);
  const CheckedBytes part = Read(Open(), 5, 100);
  EXPECT_EQ(block.bytes.size(), 16 * kRowBytes);
  EXPECT_EQ(part.bytes.size(), 11 * kRowBytes);
  EXPECT_EQ(part.bytes.data(), block.bytes.data() + 5 * kRowBytes);
  EXPECT_EQ(part.checksum, Checksum(part.bytes.span()));
  EXPECT_EQ(blocks_built(), 1);
}

TEST_F(TableTest, EveryOffsetGetsItsOwnRow) {
  for (const int64_t position : std::vector<int64_t>{
           0, 5, 16, -1, -16, -17, kMaxPosition, -kMaxPosition}) {
    const CheckedBytes row = Read(Open(), position, 1);
    EXPECT_EQ(row.bytes.size(), kRowBytes);
    ExpectRowOf(position, row.bytes.data());
  }
}

TEST_F(TableTest, OneTableForEachConfiguration) {
  Read(Open(), 0, 1);
  Read(Open("base: 10000"), 0, 1);
  EXPECT_EQ(blocks_built(), 1);
  Read(Open("base: 10001"), 0, 1);
  Read(Open("", v1::DTYPE_FLOAT16), 0, 1);
  Read(Open("", v1::DTYPE_BFLOAT16), 0, 1);
  EXPECT_EQ(blocks_built(), 4);
}

TEST_F(TableTest, GatherBuildsBlocksOnlyForNearbyIntegers) {
  const auto gather = [&](const std::vector<double>& positions) {
    const GatheredRows gathered =
        ValueOf(Open().Gather({positions}, Access::kUsual));
    ASSERT_EQ(gathered.rows.size(), positions.size());
    for (size_t i = 0; i < positions.size(); ++i) {
      ExpectRowOf(positions[i], gathered.rows[i]);
    }
  };
  gather({0, 100, 200, 300, 400});
  gather({1, 2.5});
  EXPECT_EQ(blocks_built(), 0);
  gather({17, -3, 17, 0, 31, -16});
  EXPECT_EQ(blocks_built(), 3);
}

}  // namespace
}  // namespace posenc
