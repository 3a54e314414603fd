// The stream of an Embed call. tests/e2e/test_embed.py checks its arithmetic.

#include <cstdint>
#include <functional>
#include <numeric>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/store_client.h"
#include "core/tensor/tensor_info.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "tests/support/interrupted_tensor.h"
#include "tests/support/temp_dir.h"
#include "tests/support/test_server.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using Floats = std::vector<float>;
using Ids = std::vector<int32_t>;

constexpr int64_t kCapacity = 7;

v1::Chunk ChunkOf(int64_t first_row, const Ids& values) {
  v1::Chunk chunk;
  chunk.set_first_row(first_row);
  chunk.set_data(std::string{AsText(AsBytes(values))});
  return chunk;
}

v1::EmbedRequest EmbedOpening(const std::string& fields) {
  return Proto<v1::EmbedRequest>("header {vocabulary {name: 'm'}" + fields +
                                 "}");
}

v1::EmbedRequest Piece(int64_t first_row, const Ids& ids,
                       const std::optional<Ids>& mask = std::nullopt) {
  v1::EmbedRequest request;
  *request.mutable_tokens() = ChunkOf(first_row, ids);
  if (mask.has_value()) *request.mutable_mask() = ChunkOf(first_row, *mask);
  return request;
}

class EmbedTest : public ::testing::Test {
 protected:
  EmbedTest() { Restart(); }

  void Restart() {
    server.reset();
    server.emplace(ServerOptions{.listen = "unix:" + dir.Path("socket"),
                                 .store_directory = dir.Path("store")});
  }

  // Token t is all t x `unit`, and position p all p + 1. Padding adds 0.
  void Publish(int64_t width = 1, float unit = 100) {
    Floats tokens;
    Floats positions;
    for (int64_t row = 0; row <= kCapacity; ++row) {
      tokens.insert(tokens.end(), width, row * unit);
      positions.insert(positions.end(), width, row);
    }
    const auto info = MakeTensorInfo(v1::DTYPE_FLOAT32, {kCapacity + 1, width});
    BufferSource token = ValueOf(BufferSource::Create(info, AsBytes(tokens)));
    BufferSource position =
        ValueOf(BufferSource::Create(info, AsBytes(positions)));
    ASSERT_OK(StoreClient(server->NewClient())
                  .Publish(Proto<v1::NewVersion>(
                               "name: 'm' rules {offset: 1 padding_row: 0}"),
                           {{v1::TENSOR_ROLE_TOKEN, &token},
                            {v1::TENSOR_ROLE_POSITION, &position}}));
  }

  // A small call, as a stock client makes it. Keeps the response's header.
  absl::StatusOr<Floats> Call(const std::vector<v1::EmbedRequest>& requests) {
    v1::EncodingService::Stub stub(server->NewChannel());
    grpc::ClientContext context;
    const auto stream = stub.Embed(&context);
    for (const v1::EmbedRequest& request : requests) stream->Write(request);
    stream->WritesDone();
    std::string bytes;
    for (v1::EmbedResponse response; stream->Read(&response);) {
      if (response.has_header()) answer = response.header();
      bytes += response.chunk().data();
    }
    POSENC_RETURN_IF_ERROR(FromGrpc(stream->Finish()));
    Floats values(bytes.size() / sizeof(float));
    bytes.copy(reinterpret_cast<char*>(values.data()), bytes.size());
    return values;
  }

  TempDir dir;
  std::optional<TestServer> server;
  v1::EmbeddingsHeader answer;
};

const char* const kMasked = R"(tokens {dtype: DTYPE_INT32 shape: [2, 3]}
                               mask {dtype: DTYPE_INT32 shape: [2, 3]})";

TEST_F(EmbedTest, AChunkMayEndAnywhereInASequence) {
  Publish();
  EXPECT_THAT(
      ValueOf(Call({EmbedOpening(kMasked), Piece(0, {1, 2}, Ids{0, 1}),
                    Piece(2, {3, 4}, Ids{1, 1}), Piece(4, {5, 6}, Ids{0, 1})})),
      ElementsAre(100, 201, 302, 401, 500, 602));
  EXPECT_EQ(answer.vocabulary().version(), 1);
  EXPECT_EQ(answer.spec().learned().version(), 1);
  EXPECT_EQ(answer.padding(), v1::PADDING_SKIPPED);
}

TEST_F(EmbedTest, ResumesOnlyAtASequencesFirstTokenOfTheSameVocabulary) {
  Publish();
  v1::EmbedRequest header =
      EmbedOpening(absl::StrCat(kMasked, "spec {sinusoidal {dim: 1}}"));
  const Floats whole = ValueOf(
      Call({header, Piece(0, {1, 2, 3, 4, 5, 6}, Ids{1, 1, 1, 0, 1, 1})}));
  v1::Resume& resume = *header.mutable_header()->mutable_resume();
  resume.set_fingerprint(answer.fingerprint());
  resume.set_first_row(4);
  EXPECT_THAT(Call({header}), IsInvalid("inside a sequence", "first row, 3"));
  resume.set_first_row(3);
  EXPECT_THAT(ValueOf(Call({header, Piece(3, {4, 5, 6}, Ids{0, 1, 1})})),
              ElementsAre(whole[3], whole[4], whole[5]));
  Publish(/*width=*/1, /*unit=*/200);
  EXPECT_THAT(Call({header}), Fails(absl::StatusCode::kAborted, "fingerprint"));
}

TEST_F(EmbedTest, RefusesAStreamThatDoesNotAddUp) {
  Publish();
  const v1::EmbedRequest header = EmbedOpening(kMasked);
  EXPECT_THAT(Call({Piece(0, {1})}), IsInvalid("header is not set"));
  EXPECT_THAT(Call({header, header}), IsInvalid("header is set again"));
  EXPECT_THAT(Call({header, Piece(0, {1})}), IsInvalid("mask is not set"));
  EXPECT_THAT(Call({header, Piece(0, {1, 2}, Ids{1})}), IsInvalid("same rows"));
  EXPECT_THAT(Call({header, Piece(0, {1}, Ids{1})}), IsInvalid("6"));
  v1::EmbedRequest damaged = Piece(0, {1}, Ids{1});
  damaged.mutable_mask()->set_checksum(1);
  EXPECT_THAT(Call({header, damaged}), Fails(absl::StatusCode::kDataLoss));
}

TEST_F(EmbedTest, RefusesAWrongHeaderBeforeAnyToken) {
  EXPECT_THAT(Call({EmbedOpening(kMasked)}),
              Fails(absl::StatusCode::kNotFound));
  Publish();
  EXPECT_THAT(Call({Proto<v1::EmbedRequest>("header {}")}),
              IsInvalid("vocabulary.name"));
  EXPECT_THAT(Call({EmbedOpening("tokens {dtype: DTYPE_INT32 shape: [8]}")}),
              Fails(absl::StatusCode::kOutOfRange, "position 7"));
  EXPECT_THAT(Call({EmbedOpening(
                  "tokens {dtype: DTYPE_INT32 shape: [20000000000, 1]}")}),
              IsInvalid("64 GiB"));
}

TEST_F(EmbedTest, TheClientResumesATruncatedStreamOnItsOwnVersion) {
  // Far more than gRPC buffers, and chunks end inside sequences.
  constexpr int64_t kWidth = 4096;
  constexpr int64_t kBatch = 600;
  constexpr int64_t kLength = kCapacity + 2;
  Publish(kWidth);
  Ids ids(kBatch * kLength);
  Ids mask(ids.size());
  for (size_t i = 0; i < ids.size(); ++i) {
    ids[i] = static_cast<int32_t>(i % 5);
    mask[i] = i % 4 == 0 ? 0 : 1;
  }
  const auto info = MakeTensorInfo(v1::DTYPE_INT32, {kBatch, kLength});
  BufferSource id_source = ValueOf(BufferSource::Create(info, AsBytes(ids)));
  BufferSource mask_source = ValueOf(BufferSource::Create(info, AsBytes(mask)));
  InterruptedTensor sink([&] {
    Publish(kWidth, /*unit=*/200);
    Restart();
  });
  const Client client = server->NewClient();
  const v1::EmbeddingsHeader result = ValueOf(client.Embed(
      EmbedOpening("spec {learned {name: 'm' past_end: PAST_END_TRUNCATE}}")
          .header(),
      {&id_source, &mask_source}, sink));

  EXPECT_GT(ValueOf(client.Describe()).server().cache().blocks_built(), 0)
      << "the second server was never asked";
  EXPECT_EQ(result.dropped_rows(), 2 * kBatch);
  ASSERT_THAT(sink.info().shape(), ElementsAre(kBatch, kCapacity, kWidth));
  for (int64_t row = 0; row < kBatch * kCapacity; ++row) {
    const int64_t first = row / kCapacity * kLength;
    const int64_t token = first + row % kCapacity;
    const int real_so_far = std::accumulate(&mask[first], &mask[token + 1], 0);
    ASSERT_EQ(sink.values<float>()[row * kWidth],
              100 * ids[token] + mask[token] * real_so_far)
        << "row " << row;
  }
}

}  // namespace
}  // namespace posenc
