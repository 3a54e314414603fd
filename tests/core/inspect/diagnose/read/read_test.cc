// The read stage: from dumps to rows and their positions.

#include "core/inspect/diagnose/read/embeddings.h"
#include "core/inspect/diagnose/read/header_checks.h"
#include "core/inspect/diagnose/read/positions.h"
#include "tests/core/inspect/diagnose/fixtures.h"

namespace posenc::diagnose {
namespace {

using ::testing::ElementsAre;

// Each value shows where it is: 100 x its row + its channel.
double Numbered(int64_t row, int channel) { return 100.0 * row + channel; }

std::vector<double> ValuesOf(const Rows& rows, int64_t number) {
  Row row;
  rows.Read(number, row);
  return row.values;
}

TEST(DumpTest, ABatchIsReadAsRowsThatRepeatWithAPeriod) {
  const TestDump dump({3, 5, 4}, Numbered);
  const DumpedTable table = DumpedTable::Read({dump.view()}, nullptr);
  EXPECT_EQ(table.rows.count, 15);
  EXPECT_EQ(table.period, 5);
  EXPECT_FALSE(table.rotary.has_value());
  EXPECT_THAT(ValuesOf(table.rows, 7), ElementsAre(700, 701, 702, 703));
}

TEST(DumpTest, SeparateSinesComeAfterTheCosines) {
  const TestDump cosines({4, 3}, Numbered);
  const TestDump sines({4, 3}, [](int64_t, int c) { return -1.0 - c; });
  const DumpedTable table =
      DumpedTable::Read({cosines.view(), sines.view()}, nullptr);
  EXPECT_EQ(table.rotary, Arrangement{Arrangement::kCosinesFirst});
  EXPECT_THAT(ValuesOf(table.rows, 1), ElementsAre(100, 101, 102, -1, -2, -3));
}

TEST(DumpTest, AMatrixCanBeReadTransposed) {
  const TestDump dump({3, 5}, Numbered);
  const DumpedTable table = DumpedTable::ReadTransposed({dump.view()}).value();
  EXPECT_EQ(table.rows.count, 5);
  EXPECT_THAT(ValuesOf(table.rows, 4), ElementsAre(4, 104, 204));
}

TEST(DumpTest, FindsValuesThatWereWidenedFromBfloat16) {
  const TestDump narrow(
      {8, 4}, [](int64_t row, int c) { return 1 + (4 * row + c) / 128.0; });
  EXPECT_EQ(narrow.view().FindFormat(4), Format::kBfloat16);
  EXPECT_EQ(TestDump({8, 4}, PaperTable(4)).view().FindFormat(4),
            Format::kFloat32);
}

TEST(EmbeddingsTest, RecoversTheScaleAndTheTableThatWasAdded) {
  const ValueAt tokens = [](int64_t row, int c) {
    return std::sin(row * row * 1.7 + c * c * 0.9);
  };
  const ValueAt table = PaperTable(16);
  const TestDump before({1, 32, 16}, tokens);
  const TestDump after({1, 32, 16}, [&](int64_t row, int c) {
    return 4 * tokens(row, c) + table(row, c);
  });
  const Embeddings embeddings = Embeddings::Read(
      before.view(), after.view(),
      *TokenLayout::Create(after.view().dump.info(), std::nullopt));
  EXPECT_EQ(embeddings.FitScale(1, nullptr, nullptr), 4);
  EXPECT_NEAR(ValuesOf(embeddings.Added(4), 3)[0], std::sin(3), 1e-6);
}

TEST(PlaceRowsTest, EachSequenceOfABatchGetsTheSamePositions) {
  const TestDump dump({3, 5, 4}, Numbered);
  const DumpedTable table = DumpedTable::Read({dump.view()}, nullptr);
  EXPECT_EQ(PlaceRows(table, {Consecutive(5)}, false).value().at(7)[0], 2);
  EXPECT_EQ(PlaceRows(table, {Consecutive(15)}, false).value().at(7)[0], 7);
  EXPECT_FALSE(PlaceRows(table, {Consecutive(6)}, false).has_value());
}

TEST(CheckHeaderTest, RefusesOptionsOfAnotherKindOfCheck) {
  const auto check = [](const std::string& fields) {
    return CheckHeader(
        Proto<v1::DiagnoseHeader>("dumps { role: DUMP_ROLE_SUBJECT info { "
                                  "dtype: DTYPE_FLOAT32 shape: [4, 2] } } " +
                                  fields));
  };
  EXPECT_OK(check(""));
  EXPECT_THAT(check("scale: 2"), IsInvalid("scale is for embeddings"));
  EXPECT_THAT(check("tolerance: -1"), IsInvalid("tolerance is -1"));
}

}  // namespace
}  // namespace posenc::diagnose
