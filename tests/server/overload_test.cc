// A server that is full, and clients that stop.

#include <cmath>
#include <future>
#include <memory>
#include <string>
#include <vector>

#include "tests/server/stock_client.h"

namespace posenc {
namespace {

// A stream that is admitted, and then not read.
class StuckReader {
 public:
  explicit StuckReader(const TestServer& server)
      : stub_(server.NewChannel()),
        stream_(stub_.GetTable(&context_,
                               Proto<v1::GetTableRequest>(kEndlessTable))) {
    EXPECT_TRUE(stream_->Read(&response_));
  }

  ~StuckReader() { context_.TryCancel(); }

  absl::Status ReadToTheEnd() {
    while (stream_->Read(&response_)) continue;
    return FromGrpc(stream_->Finish());
  }

 private:
  v1::EncodingService::Stub stub_;
  grpc::ClientContext context_;
  std::unique_ptr<grpc::ClientReader<v1::GetTableResponse>> stream_;
  v1::GetTableResponse response_;
};

ServerOptions OneStream(Timeouts timeouts) {
  return {.max_streams = 1, .timeouts = timeouts};
}

constexpr absl::Duration kNever = absl::InfiniteDuration();

absl::StatusOr<Tensor> FetchSmallTable(const TestServer& server,
                                       const ClientOptions& options = {}) {
  return server.NewClient(options).GetTable(Sinusoidal(8), Range(4));
}

TEST(OverloadTest, PastTheLimitACallIsRefusedWithADelay) {
  TestServer server(
      OneStream({.queue = absl::Milliseconds(20), .stall = kNever}));
  const StuckReader holder(server);

  v1::EncodingService::Stub stub(server.NewChannel());
  grpc::ClientContext context;
  const auto stream =
      stub.GetTable(&context, Proto<v1::GetTableRequest>(kEndlessTable));
  v1::GetTableResponse response;
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_THAT(FromGrpc(stream->Finish()),
              Fails(absl::StatusCode::kUnavailable, "overloaded", "100 ms"));
  EXPECT_THAT(
      context.GetServerTrailingMetadata(),
      testing::Contains(testing::Pair("grpc-retry-pushback-ms", "100")));
}

TEST(OverloadTest, SmallCallsDoNotWaitForStreams) {
  TestServer server(OneStream({.queue = kNever, .stall = kNever}));
  const StuckReader holder(server);
  EXPECT_OK(server.NewClient().GetRows(Sinusoidal(8), Range(4)));
}

TEST(OverloadTest, AQueuedCallRunsWhenThereIsRoom) {
  TestServer server(OneStream({.queue = kNever, .stall = kNever}));
  auto holder = std::make_unique<StuckReader>(server);
  auto table = std::async([&] { return FetchSmallTable(server); });
  EXPECT_TRUE(ComesToReport(server, "posenc_queued_calls 1"));
  holder.reset();
  EXPECT_OK(table.get());
  EXPECT_TRUE(ComesToReport(server, "posenc_stream_bytes 0"));
}

TEST(OverloadTest, OurClientOutwaitsRefusalsForLongerThanItWaitsToConnect) {
  TestServer server(
      OneStream({.queue = absl::ZeroDuration(), .stall = kNever}));
  ASSERT_OK(FetchSmallTable(server));  // So that it is connected.
  ASSERT_TRUE(ComesToReport(server, "posenc_open_streams 0"));
  auto holder = std::make_unique<StuckReader>(server);
  auto table = std::async([&] {
    return FetchSmallTable(server, {.connect_timeout = absl::Milliseconds(1),
                                    .resume_timeout = absl::Milliseconds(1)});
  });
  EXPECT_TRUE(ComesToReport(server, R"(.*"queue_timeout". ([3-9]|[0-9]{2,}))"));
  holder.reset();
  EXPECT_OK(table.get());
}

TEST(OverloadTest, OurClientStaysAwayAsAskedAndInTheEndSaysWhy) {
  TestServer server(
      OneStream({.queue = absl::ZeroDuration(), .stall = kNever}));
  const StuckReader holder(server);
  // The server asks for 100 ms, so there is no time for a second attempt.
  EXPECT_THAT(
      FetchSmallTable(server, {.overload_timeout = absl::Milliseconds(99)}),
      Fails(absl::StatusCode::kUnavailable, "overloaded", server.address()));
  EXPECT_TRUE(ComesToReport(server, R"(.*"queue_timeout". 1)"));
}

TEST(OverloadTest, AClientThatStopsReadingIsCutOffAndFreesWhatItHeld) {
  TestServer server(
      {.cache_bytes = 0, .timeouts = {.stall = absl::Milliseconds(500)}});
  StuckReader reader(server);
  EXPECT_TRUE(ComesToReport(server, R"(.*"stalled". 1)"));
  EXPECT_TRUE(ComesToReport(server, "posenc_stream_bytes 0"));
  EXPECT_THAT(reader.ReadToTheEnd(),
              Fails(absl::StatusCode::kUnavailable, "read nothing for 500ms"));
  EXPECT_TRUE(ComesToReport(server, "posenc_cache_bytes 0"));
}

TEST(OverloadTest, AClientThatStopsSendingIsCutOff) {
  TestServer server({.timeouts = {.stall = absl::Milliseconds(100)}});
  v1::EncodingService::Stub stub(server.NewChannel());
  grpc::ClientContext context;
  const auto stream = stub.Encode(&context);
  v1::EncodeResponse response;
  EXPECT_FALSE(stream->Read(&response));
  EXPECT_THAT(FromGrpc(stream->Finish()),
              Fails(absl::StatusCode::kUnavailable, "sent nothing for 100ms"));
}

TEST(OverloadTest, WhileOthersWaitAStuckStreamHasATenthOfTheTime) {
  TestServer server(OneStream({.queue = kNever, .stall = absl::Seconds(10)}));
  StuckReader reader(server);
  EXPECT_OK(FetchSmallTable(server));
  EXPECT_THAT(reader.ReadToTheEnd(),
              Fails(absl::StatusCode::kUnavailable, "read nothing for 1s"));
}

TEST(OverloadTest, ALongListAndAWidePlanAreChargedFor) {
  TestServer server({.memory_bytes = kGiB, .receive_window_bytes = kMiB});
  v1::EncodingService::Stub stub(server.NewChannel());
  const auto charge_for = [&](const v1::GetTableRequest& request,
                              const char* bytes) {
    grpc::ClientContext context;
    const auto stream = stub.GetTable(&context, request);
    EXPECT_TRUE(
        ComesToReport(server, absl::StrCat("posenc_stream_bytes ", bytes)));
    context.TryCancel();
  };
  // 4 MiB for the call, and 16 bytes for each of a million positions.
  auto listed = Proto<v1::GetTableRequest>(kEndlessTable);
  *listed.mutable_positions() = Integers(std::vector<int64_t>(1'000'000, 7));
  charge_for(listed, "2019[0-9]{4}");
  // 4 MiB, and 6 of the plan's 8.
  auto wide = Proto<v1::GetTableRequest>(kEndlessTable);
  *wide.mutable_spec() = Sinusoidal(65536);
  *wide.mutable_positions() = Range(4096);
  charge_for(wide, "(9|10)[0-9]{6}");
}

TEST(OverloadTest, OurClientResumesAfterItWasCutOff) {
  // Keeps what it gets, but first waits to be cut off.
  class SlowSink : public Tensor {
   public:
    explicit SlowSink(TestServer& server) : server_(server) {}
    absl::Status Begin(const v1::TensorInfo& info) override {
      EXPECT_TRUE(ComesToReport(server_, "posenc_open_streams 0"));
      return Tensor::Begin(info);
    }

   private:
    TestServer& server_;
  };
  TestServer server({.timeouts = {.stall = absl::Milliseconds(500)}});
  SlowSink table(server);
  ASSERT_OK(server.NewClient().GetTable(Sinusoidal(1024), Range(16384),
                                        v1::DTYPE_FLOAT32, table));
  EXPECT_FALSE(absl::StrContains(server.server().RenderMetrics(),
                                 R"({reason="stalled"} 0)"));
  for (int row = 0; row < 16384; ++row) {
    ASSERT_NEAR(table.values<float>()[row * 1024L], std::sin(row), 1e-7);
  }
}

}  // namespace
}  // namespace posenc
