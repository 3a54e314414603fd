// The rules of an Encode stream. tests/e2e checks its values against NumPy.

#include "tests/server/stock_client.h"

namespace posenc {
namespace {

using EncodeCallTest = StockClientTest;

constexpr const char* kBatch =
    "spec { sinusoidal { dim: 2 } } input { dtype: DTYPE_FLOAT32 shape: [2, 3, "
    "2] } ";

v1::EncodeRequest Header(const std::string& fields) {
  return Proto<v1::EncodeRequest>("header {" + fields + "}");
}

// Rows of two float32 zeros, with no checksum.
v1::EncodeRequest Zeros(int first_row, int rows) {
  v1::EncodeRequest request;
  request.mutable_chunk()->set_first_row(first_row);
  request.mutable_chunk()->set_data(std::string(rows * 8, '\0'));
  return request;
}

v1::EncodeRequest ZerosAt(int first_row, int rows,
                          const std::vector<int64_t>& positions) {
  v1::EncodeRequest request = Zeros(first_row, rows);
  request.mutable_positions()->set_first_row(first_row);
  request.mutable_positions()->set_data(
      absl::StrCat(AsText(AsBytes(positions))));
  return request;
}

TEST_F(EncodeCallTest, ChunksMayEndAnywhere) {
  const std::string table =
      GetTable(
          "spec { sinusoidal { dim: 2 } } positions { range { length: 3 } }")
          .data;
  const StreamResult result = Encode(
      {Header(kBatch), Zeros(0, 1), Zeros(1, 0), Zeros(1, 4), Zeros(5, 1)});
  EXPECT_OK(result.status);
  EXPECT_EQ(result.data, table + table);
}

TEST_F(EncodeCallTest, ConcatAnswersOneSmallChunkWithSeveral) {
  const StreamResult result = Encode(
      {Header("spec { sinusoidal { dim: 65536 } } mode: ENCODE_MODE_CONCAT "
              "input { dtype: DTYPE_FLOAT32 shape: [24, 2] }"),
       Zeros(0, 24)});
  EXPECT_OK(result.status);
  EXPECT_EQ(result.data.size(), 24U * 65538 * 4);
  EXPECT_LE(result.largest_chunk, 1U << 20);
}

TEST_F(EncodeCallTest, AStreamMustMatchItsHeader) {
  EXPECT_THAT(Encode({}).status, IsInvalid("no request"));
  EXPECT_THAT(Encode({Zeros(0, 1)}).status, IsInvalid("header is not set"));
  EXPECT_THAT(Encode({Header(kBatch), Header(kBatch)}).status,
              IsInvalid("header is set again"));
  EXPECT_THAT(Encode({Header(kBatch), Zeros(0, 5)}).status,
              IsInvalid("after 5 rows", "declares 6"));
  EXPECT_THAT(Encode({Header(kBatch), Zeros(0, 6), Zeros(6, 1)}).status,
              IsInvalid("7 rows", "declares 6"));
  EXPECT_THAT(Encode({Header(kBatch), Zeros(1, 5)}).status,
              IsInvalid("first_row is 1"));

  v1::EncodeRequest damaged = Zeros(0, 6);
  damaged.mutable_chunk()->set_checksum(1);
  EXPECT_THAT(Encode({Header(kBatch), damaged}).status,
              Fails(absl::StatusCode::kDataLoss, "chunk.checksum", "again"));
}

TEST_F(EncodeCallTest, TokenPositionsTravelWithTheirRows) {
  const v1::EncodeRequest header = Header(
      std::string(kBatch) + "token_positions { dtype: DTYPE_INT64 shape: 6 }");
  EXPECT_EQ(
      Encode({header, ZerosAt(0, 2, {9, -4}), ZerosAt(2, 4, {0, 0, 7, 1})})
          .data,
      GetTable("spec { sinusoidal { dim: 2 } } positions { integers { values: "
               "[9, -4, 0, 0, 7, 1] } }")
          .data);
  EXPECT_THAT(Encode({header, Zeros(0, 6)}).status,
              IsInvalid("positions is not set"));
  EXPECT_THAT(Encode({Header(kBatch), ZerosAt(0, 1, {0})}).status,
              IsInvalid("positions is set"));
  EXPECT_THAT(Encode({header, ZerosAt(0, 2, {0})}).status,
              IsInvalid("1 positions", "2 rows"));
  EXPECT_THAT(
      Encode({header, ZerosAt(0, 1, {0}), ZerosAt(1, 1, {kMaxPosition + 1})})
          .status,
      IsInvalid("positions[1] is 9007199254740993"));
}

TEST_F(EncodeCallTest, NothingBroadcastsAndNothingIsGuessed) {
  const std::string batch = kBatch;
  const std::string paper = "spec { sinusoidal { dim: 2 } } ";
  const std::string rotary =
      "spec { rotary { head_dim: 2 pairing: PAIRING_HALF } } ";
  const auto input = [](const std::string& shape) {
    return "input { dtype: DTYPE_FLOAT32 shape: " + shape + " } ";
  };
  for (const auto& [header, error] :
       std::vector<std::pair<std::string, std::string>>{
           {paper + input("[3, 4]"),
            "width is 4, but the encoding's width is 2"},
           {paper + input("[3, 1]"), "width is 1"},
           {paper + input("[2]"), "input.shape is [2]"},
           {paper + input("[3, 0]"), "input.shape is [3, 0]"},
           {paper + input("[-3, 2]"), "negative"},
           {paper + input("[9007199254740992, 2]"), "64 GiB"},
           {paper + "input { dtype: DTYPE_INT32 shape: [3, 2] }",
            "input.dtype is int32"},
           {batch + "shared_positions { range { length: 1 } }",
            "has 1 positions"},
           {batch + "sequence_starts { starts: 0 }", "has 1 entries"},
           {batch + "sequence_starts { starts: [0, 9007199254740991] }",
            "sequence_starts[1]"},
           {batch + "token_positions { dtype: DTYPE_INT64 shape: 3 }",
            "token_positions.shape is [3]"},
           {batch + "token_positions { dtype: DTYPE_INT32 shape: 6 }",
            "token_positions.dtype is int32"},
           {batch + "seq_axis: -1", "seq_axis is -1"},
           {batch + "scale: 1e39", "scale is 1e+39"},
           {batch + "scale: nan", "scale is nan"},
           {batch + "inverse: true", "inverse is set"},
           {batch + "mode: ENCODE_MODE_ROTATE", "give a rotary spec"},
           {rotary + input("[3, 2]") + "mode: ENCODE_MODE_ADD", "takes rotate"},
           {rotary + input("[3, 4]"), "head_dim is 2"},
           {rotary + input("[1, 3, 3, 2]"), "seq_axis is not set"},
           {"spec { alibi { heads: 2 } } " + input("[3, 2]"),
            "attention bias"}}) {
    EXPECT_THAT(Encode({Header(header)}).status, IsInvalid(error, "; "))
        << header;
  }
}

}  // namespace
}  // namespace posenc
