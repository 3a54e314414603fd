// The command line runs on this client, so tests/e2e covers each of its calls.

#include "client/cpp/in_process/in_process.h"

#include <cmath>
#include <vector>

#include "client/cpp/store_client.h"
#include "tests/support/temp_dir.h"
#include "tests/support/test_server.h"

namespace posenc {
namespace {

class KeepingSink : public TensorSink {
 public:
  absl::Status Begin(const v1::TensorInfo& /*info*/) override {
    return absl::OkStatus();
  }

  absl::Status Append(ByteSpan /*bytes*/) override {
    return absl::InternalError("the chunk was copied");
  }

  absl::Status AppendScattered(const ScatteredBytes& bytes) override {
    kept = bytes;
    return absl::OkStatus();
  }

  ScatteredBytes kept;
};

TEST(InProcessTest, GivesTheBytesAndErrorsOfAServer) {
  const TestServer server;
  const Client remote = server.NewClient();
  const Client local = InProcessClient({.store_directory = ""});
  EXPECT_EQ(
      ValueOf(local.GetTable(Sinusoidal(512), Range(1500))).values<float>(),
      ValueOf(remote.GetTable(Sinusoidal(512), Range(1500))).values<float>());
  for (const v1::EncodingSpec& spec : {Sinusoidal(-1), Learned("absent")}) {
    const absl::Status error = local.GetTable(spec, Range(1)).status();
    EXPECT_FALSE(error.ok());
    EXPECT_EQ(error, remote.GetTable(spec, Range(1)).status());
  }
}

TEST(InProcessTest, ARequestPastTheLimitOfAMessageIsNeverSent) {
  TestServer server;
  v1::EncodingSpec spec;
  for (int i = 0; i < 1 << 20; ++i) {
    spec.mutable_rotary()->mutable_frequencies()->add_values(1);
  }
  const auto too_large =
      Fails(absl::StatusCode::kResourceExhausted, "the limit is 4 MiB");
  for (const Client& client : {server.NewClient(), InProcessClient()}) {
    EXPECT_THAT(client.Describe(spec), too_large);
    EXPECT_THAT(client.GetTable(spec, Range(1)), too_large);
  }
  EXPECT_THAT(server.server().RenderMetrics(),
              testing::HasSubstr(
                  "posenc_received_bytes_total{method=\"GetTable\"} 0\n"));
}

TEST(InProcessTest, SharesItsStoreDirectoryWithAServer) {
  const TempDir directory;
  const std::vector<float> rows = {1, 2, 3, 4};
  BufferSource source = ValueOf(BufferSource::Create(
      MakeTensorInfo(v1::DTYPE_FLOAT32, {2, 2}), AsBytes(rows)));
  const StoreClient store(
      InProcessClient({.store_directory = directory.path()}));
  ASSERT_OK(store.Publish(Proto<v1::NewVersion>("name: 't'"),
                          {{v1::TENSOR_ROLE_POSITION, &source}}));

  const TestServer server({.store_directory = directory.path()});
  EXPECT_THAT(ValueOf(server.NewClient().GetTable(Learned("t"), Range(2)))
                  .values<float>(),
              testing::ElementsAreArray(rows));
}

TEST(InProcessTest, StopsAtItsTimeout) {
  EXPECT_THAT(InProcessClient({.timeout = absl::ZeroDuration()})
                  .GetTable(Sinusoidal(8), Range(8)),
              Fails(absl::StatusCode::kDeadlineExceeded, "raise the timeout"));
}

TEST(InProcessTest, ASinkMayKeepAChunkAfterTheClientIsGone) {
  KeepingSink sink;
  ASSERT_OK(InProcessClient().GetTable(Sinusoidal(2), Range(1, 3),
                                       v1::DTYPE_FLOAT32, sink));
  std::vector<float> row(2);
  sink.kept.CopyTo(0, AsMutableBytes(row));
  EXPECT_FLOAT_EQ(row[0], std::sin(3));
}

}  // namespace
}  // namespace posenc
