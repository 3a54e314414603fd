#include "core/tensor/frame.h"

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "posenc/v1/encoding_service.pb.h"
#include "tests/support/matchers.h"
#include "tests/support/scatter.h"

namespace posenc {
namespace {

using std::string_literals::operator""s;

template <typename Message>
void ExpectParsedAsProtobufDoes(const std::string& bytes, size_t piece_bytes) {
  SCOPED_TRACE(absl::BytesToHexString(bytes));
  Message expected;
  const bool is_valid = expected.ParseFromString(bytes);
  Message message;
  message.mutable_chunk()->set_checksum(1);  // As if it were used before.
  const std::optional<ScatteredBytes> data =
      ParseAroundData(Scatter(bytes, piece_bytes), message);
  ASSERT_EQ(data.has_value(), is_valid);
  if (!is_valid) return;
  EXPECT_EQ(message.chunk().data(), "");
  EXPECT_EQ(Joined(*data), expected.chunk().data());
  if (message.has_chunk()) message.mutable_chunk()->set_data(Joined(*data));
  EXPECT_EQ(message.SerializeAsString(), expected.SerializeAsString());
}

// A request's header and chunk may both be set. A response has one of them.
void ExpectParsedAsProtobufDoes(const std::string& bytes) {
  for (const size_t piece_bytes : {1, 7, 1000}) {
    ExpectParsedAsProtobufDoes<v1::EncodeRequest>(bytes, piece_bytes);
    ExpectParsedAsProtobufDoes<v1::EncodeResponse>(bytes, piece_bytes);
  }
}

std::string RequestBytes(const std::string& text) {
  return Proto<v1::EncodeRequest>(text).SerializeAsString();
}

std::vector<std::string> UsualRequests() {
  return {
      RequestBytes("chunk { data: 'abc' }"),
      RequestBytes("chunk { checksum: 0 data: 'abc' }"),
      RequestBytes("chunk { first_row: -1 checksum: 9 data: '" +
                   std::string(130, 'x') + "' }"),
      RequestBytes(
          "chunk { first_row: 300 data: 'abc' } positions { data: 'p' }"),
  };
}

TEST(FrameTest, AChunkIsNotCopiedAndParsesAsUsual) {
  Buffer buffer(300);
  std::fill_n(buffer.data(), 300, std::byte{'x'});
  const SharedBytes rows = std::move(buffer).Share();
  const Frame frame =
      ChunkFrame(v1::GetTableResponse::kChunkFieldNumber, 5, {rows, 9});
  EXPECT_EQ(frame.payload.data(), rows.data());

  v1::GetTableResponse response;
  ASSERT_TRUE(
      response.ParseFromString(absl::StrCat(frame.head, AsText(rows.span()))));
  EXPECT_EQ(response.chunk().first_row(), 5);
  EXPECT_EQ(response.chunk().checksum(), 9U);
  EXPECT_EQ(response.chunk().data(), std::string(300, 'x'));
}

TEST(ParseAroundDataTest, TheDataOfAUsualMessageStaysWhereItArrived) {
  for (const std::string& bytes : UsualRequests()) {
    ExpectParsedAsProtobufDoes(bytes);
    const ScatteredBytes arrived = Scatter(bytes, 1);
    v1::EncodeRequest request;
    const ScatteredBytes data = ParseAroundData(arrived, request).value();
    EXPECT_EQ(data.pieces().front().data(),
              arrived.pieces()[bytes.find(Joined(data))].data());
  }
}

TEST(ParseAroundDataTest, OddMessagesMeanWhatTheyMeanToProtobuf) {
  const std::string chunk = RequestBytes("chunk { first_row: 1 data: 'abc' }");
  const std::string header = RequestBytes("header { }");
  const std::string unknown = "\x78\x01";
  for (const std::string& bytes : {
           ""s, header, chunk + header, header + chunk,
           absl::StrCat(chunk, header, chunk), chunk + unknown, unknown + chunk,
           chunk + RequestBytes("chunk { checksum: 5 }"),
           chunk + RequestBytes("chunk { data: 'other' }"),
           "\x12\x00"s,                    // An empty chunk.
           "\x12\x02\x1a\x00"s,            // Empty data, spelled out.
           "\x12\x05\x08\x00\x1a\x01x"s,   // Row 0, spelled out.
           "\x12\x05\x1a\x01x\x08\x07"s,   // The row after the data.
           "\x12\x06\x1a\x01x\x1a\x01y"s,  // Data twice.
           "\x12\x05\x1a\x01x\x78\x01"s,   // An unknown field in the chunk.
           "\x12\x84\x00\x1a\x81\x00x"s,   // Padded lengths.
       }) {
    ASSERT_TRUE(v1::EncodeRequest().ParseFromString(bytes))
        << absl::BytesToHexString(bytes);
    ExpectParsedAsProtobufDoes(bytes);
  }
}

TEST(ParseAroundDataTest, LengthsPastTheEndAreRefused) {
  const std::string nine_ff(9, '\xff');
  for (const std::string& bytes : {
           "\x12\x7f\x1a\x7dx"s,
           "\x12\x03\x1a\x02xy"s,
           // With the 11 bytes before them, 2^64 - 1 bytes wrap around to 10.
           "\x12\x0a\x1a" + nine_ff + "\x01",
       }) {
    v1::EncodeRequest request;
    EXPECT_FALSE(ParseAroundData(Scatter(bytes, 3), request).has_value());
  }
}

TEST(ParseAroundDataTest, EveryCutAndFlippedBitGetsProtobufsVerdict) {
  for (const std::string& bytes : UsualRequests()) {
    for (size_t at = 0; at < bytes.size(); ++at) {
      ExpectParsedAsProtobufDoes(bytes.substr(0, at));
      for (int bit = 0; bit < 8; ++bit) {
        std::string damaged = bytes;
        damaged[at] ^= 1 << bit;
        ExpectParsedAsProtobufDoes(damaged);
      }
    }
  }
}

}  // namespace
}  // namespace posenc
