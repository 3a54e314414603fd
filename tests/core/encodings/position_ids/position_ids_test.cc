#include "core/encodings/position_ids/position_ids.h"

#include <array>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::ElementsAreArray;

absl::StatusOr<PositionIdBuilder> Builder(const std::string& header) {
  return PositionIdBuilder::Create(Proto<v1::BuildPositionsHeader>(header));
}

// Builds one token at a time, so that every piece boundary is tried.
std::vector<double> Ids(const std::string& header,
                        const std::vector<int32_t>& mask = {}) {
  PositionIdBuilder builder = ValueOf(Builder(header));
  std::vector<double> ids;
  std::array<std::byte, 24> row;
  const auto keep_row = [&] {
    for (int at = 0; at < builder.row_bytes(); at += 8) {
      ids.push_back(
          ElementAsDouble(builder.result().tensor().dtype(), &row[at]));
    }
  };
  for (const int32_t element : mask) {
    if (ValueOf(builder.FromMask(AsBytes(std::array{element}), row.data())) ==
        1) {
      keep_row();
    }
  }
  for (int64_t i = 0; mask.empty() && i < builder.rows(); ++i) {
    builder.Generate(1, row.data());
    keep_row();
  }
  EXPECT_EQ(static_cast<int64_t>(ids.size()),
            ElementCount(builder.result().tensor().shape()));
  return ids;
}

std::vector<int64_t> TokensOf(const std::string& header) {
  const PositionIdBuilder builder = ValueOf(Builder(header));
  std::vector<int64_t> tokens;
  for (const v1::TokenRun& run : builder.result().token_runs()) {
    for (int64_t i = 0; i < run.count(); ++i) tokens.push_back(run.first() + i);
  }
  return tokens;
}

TEST(PositionIdsTest, PaddingOnEitherSideMovesNoRealToken) {
  EXPECT_THAT(Ids("mask { dtype: DTYPE_INT32 shape: [2, 5] }",
                  {0, 0, 1, 1, 1, 1, 1, 1, 0, 0}),
              ElementsAre(0, 0, 0, 1, 2, 0, 1, 2, 0, 0));
}

TEST(PositionIdsTest, OffsetsMoveOnlyRealTokens) {
  EXPECT_THAT(Ids("mask { dtype: DTYPE_INT32 shape: [2, 2] } offsets: [5, 100]",
                  {0, 1, 1, 1}),
              ElementsAre(0, 5, 100, 101));
}

TEST(PositionIdsTest, PackedDocumentsRestartAndHaveBoundaries) {
  const std::string header = "segments { lengths: [3, 0, 2] }";
  EXPECT_THAT(Ids(header), ElementsAre(0, 1, 2, 0, 1));
  EXPECT_THAT(ValueOf(Builder(header)).result().boundaries(),
              ElementsAre(0, 3, 3, 5));
  EXPECT_THAT(Ids(header + " offsets: [10, 20, 30]"),
              ElementsAre(10, 11, 12, 30, 31));
  EXPECT_THAT(Ids("segments {}"), ElementsAre());
}

TEST(PositionIdsTest, ZigzagSplitsEachDocument) {
  const std::string rank0 =
      "segments { lengths: [8, 4] } shard { count: 2 zigzag: true }";
  EXPECT_THAT(TokensOf(rank0), ElementsAre(0, 1, 6, 7, 8, 11));
  EXPECT_THAT(Ids(rank0), ElementsAre(0, 1, 6, 7, 0, 3));
  EXPECT_THAT(Ids("segments { lengths: [8, 4] } shard { rank: 1 count: 2 "
                  "zigzag: true }"),
              ElementsAre(2, 3, 4, 5, 1, 2));
}

TEST(PositionIdsTest, AContiguousShardKeepsEachDocumentsCount) {
  const std::string rank1 =
      "segments { lengths: [8, 4] } shard { rank: 1 count: 2 }";
  EXPECT_THAT(TokensOf(rank1), ElementsAre(6, 7, 8, 9, 10, 11));
  EXPECT_THAT(Ids(rank1), ElementsAre(6, 7, 0, 1, 2, 3));
  EXPECT_THAT(Ids("mask { dtype: DTYPE_INT32 shape: [2, 4] } shard { rank: 1 "
                  "count: 2 }",
                  {0, 1, 1, 1, 1, 1, 1, 0}),
              ElementsAre(1, 2, 2, 0));
}

TEST(PositionIdsTest, TextContinuesPastAnImage) {
  const std::string header = R"(spans { spans { text_tokens: 1 }
      spans { visual { height: 2 width: 3 } } spans { text_tokens: 1 } })";
  EXPECT_THAT(Ids(header),
              ElementsAreArray({0, 0, 0, 1, 1, 1, 1, 1, 2, 1, 1, 3,
                                1, 2, 1, 1, 2, 2, 1, 2, 3, 4, 4, 4}));
  EXPECT_EQ(ValueOf(Builder(header + " offsets: 10")).result().next_position(),
            15);
}

TEST(PositionIdsTest, VideoTimeIsScaledBeforeItIsTruncated) {
  const std::string spans = R"(spans { positions_per_second: 2
      spans { visual { frames: 4 height: 1 width: 1 seconds_per_frame: 0.5 } }
      spans { text_tokens: 1 })";
  EXPECT_THAT(Ids(spans + "}"),
              ElementsAreArray({0, 0, 0, 1, 0, 0, 2, 0, 0, 3, 0, 0, 4, 4, 4}));
  EXPECT_EQ(Ids(spans + " advance: SPAN_ADVANCE_PAST_SPATIAL }").back(), 1);
}

TEST(PositionIdsTest, NoiseDependsOnNeitherPaddingNorSharding) {
  const std::string noise = " noise { seed: 3 max_offset: 1000 jitter: 0.25 }";
  const std::vector<double> all = Ids("segments { lengths: [2, 4] }" + noise);
  EXPECT_THAT(
      Ids("segments { lengths: [2, 4] } shard { rank: 1 count: 2 }" + noise),
      ElementsAre(all[3], all[4], all[5]));
  EXPECT_THAT(
      Ids("mask { dtype: DTYPE_INT32 shape: [2, 4] }" + noise,
          {0, 0, 1, 1, 1, 1, 1, 1}),
      ElementsAre(0, 0, all[0], all[1], all[2], all[3], all[4], all[5]));
  EXPECT_NE(all[3] - all[2], all[4] - all[3]);
}

TEST(PositionIdsTest, BadHeadersAreRefused) {
  for (const auto& [header, error] :
       std::vector<std::pair<std::string, std::string>>{
           {"", "no source"},
           {"mask { dtype: DTYPE_INT32 shape: [1, 1, 4] }",
            "mask.shape is [1, 1, 4]"},
           {"segments { lengths: [3, -1] }", "segments.lengths[1] is -1"},
           {"segments { lengths: [9007199254740992, 1] }",
            "segments.lengths[1] is 1"},
           {"segments { lengths: [8, 6] } shard { count: 2 zigzag: true }",
            "segment 1 has 6 tokens"},
           {"segments { lengths: [3, 2] } shard { count: 2 }",
            "does not divide the 5 tokens"},
           {"segments { lengths: 4 } shard { rank: 2 count: 2 }",
            "shard.rank is 2"},
           {"segments { lengths: 4 } shard {}", "shard.count is 0"},
           {"segments { lengths: [4, 4] } offsets: 1", "offsets has 1 entries"},
           {"segments { lengths: 4 } offsets: 9007199254740992",
            "offsets[0] is"},
           {"segments { lengths: 4 } noise { jitter: nan }",
            "noise.jitter is nan"},
           {"segments { lengths: 4 } noise { max_offset: -1 }",
            "noise.max_offset is -1"},
           {"spans { spans {} }", "spans[0] is empty"},
           {"spans { spans { visual { width: 2 } } }",
            "spans[0].visual.height is 0"},
           {"spans { spans { visual { height: 1 width: 1 seconds_per_frame: 1 "
            "} } }",
            "positions_per_second"}}) {
    EXPECT_THAT(Builder(header), IsInvalid(error, "; ")) << header;
  }
}

TEST(PositionIdsTest, AMaskHoldsOnlyZerosAndOnes) {
  std::array<std::byte, 32> out;
  EXPECT_THAT(
      ValueOf(Builder("mask { dtype: DTYPE_FLOAT32 shape: [2, 2] }"))
          .FromMask(AsBytes(std::array<float, 4>{1, 1, 0, -1e4}), out.data()),
      IsInvalid("mask is -10000 at token 1 of sequence 1"));
}

}  // namespace
}  // namespace posenc
