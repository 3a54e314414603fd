#include "core/tensor/chunk.h"

#include "tests/support/matchers.h"
#include "tests/support/scatter.h"

namespace posenc {
namespace {

v1::Chunk ChunkOf(int64_t first_row, const std::string& data) {
  v1::Chunk chunk;
  chunk.set_first_row(first_row);
  chunk.set_data(data);
  return chunk;
}

TEST(ChunkTest, ChecksumIsXxh3) {
  // The published XXH3-64 values of these two inputs.
  EXPECT_EQ(Checksum({}), 0x2D06800538D394C2U);
  EXPECT_EQ(Checksum(AsBytes(std::string("abc"))), 0x78AF5F94892F3950U);
}

TEST(ChunkTest, ChunksHoldAtLeastOneRow) {
  EXPECT_EQ(RowsPerChunk(2048), 512);
  EXPECT_EQ(RowsPerChunk(3 << 20), 1);
}

TEST(ChunkCheckerTest, FollowsAStreamFromItsFirstRow) {
  ChunkChecker checker("chunk", 2, 1, 4);
  EXPECT_EQ(ValueOf(checker.Accept(ChunkOf(1, "aabb"))), 2);
  EXPECT_THAT(checker.CheckComplete(), IsInvalid("after 3 rows", "declares 4"));
  EXPECT_EQ(ValueOf(checker.Accept(ChunkOf(3, "cc"))), 1);
  EXPECT_OK(checker.CheckComplete());
}

TEST(ChunkCheckerTest, RefusesChunksThatDoNotFit) {
  ChunkChecker checker("chunk", 2, 0, 2);
  EXPECT_THAT(checker.Accept(ChunkOf(1, "aa")), IsInvalid("first_row is 1"));
  EXPECT_THAT(checker.Accept(ChunkOf(0, "aab")), IsInvalid("3 bytes"));
  EXPECT_THAT(checker.Accept(ChunkOf(0, "aabbcc")),
              IsInvalid("3 rows", "declares 2"));
  EXPECT_EQ(checker.next_row(), 0);
}

TEST(ChunkCheckerTest, AChecksumDoesNotDependOnThePieces) {
  // XXH3 has other code for short inputs, and works in blocks of 1 KiB.
  for (const int size : {1, 17, 240, 241, 1024, 1025, 70000}) {
    std::string data;
    for (int64_t i = 0; i < size; ++i) data.push_back(i * i % 251);
    v1::Chunk chunk;
    chunk.set_checksum(Checksum(AsBytes(data)));
    for (const int piece_bytes : {1, 63, 256, 1024, 8191}) {
      EXPECT_OK(ChunkChecker("chunk", size, 0, 1)
                    .Accept(chunk, Scatter(data, piece_bytes)));
    }
    data.back() ^= 1;
    EXPECT_THAT(
        ChunkChecker("chunk", size, 0, 1).Accept(chunk, Scatter(data, 63)),
        Fails(absl::StatusCode::kDataLoss, "chunk.checksum"));
  }
}

TEST(ChunkCheckerTest, ChecksAChecksumOfZeroToo) {
  v1::Chunk chunk = ChunkOf(0, "abc");
  chunk.set_checksum(0);
  EXPECT_THAT(ChunkChecker("chunk", 3, 0, 1).Accept(chunk),
              Fails(absl::StatusCode::kDataLoss, "chunk.checksum"));
}

}  // namespace
}  // namespace posenc
