// What every call shares: flow control, cancellation, parsing and the
// lifecycle.

#include <atomic>
#include <functional>
#include <thread>

#include "absl/time/clock.h"
#include "tests/server/raw_calls.h"
#include "tests/server/stock_client.h"

namespace posenc {
namespace {

using ReactorTest = StockClientTest;

// More blocks than any transport buffers for a reader that has stopped.
constexpr int64_t kFarAhead = 256;

// The value of `count` once it has stopped changing.
int64_t Settled(const std::function<int64_t()>& count) {
  int64_t last = count();
  for (int quiet = 0; quiet < 4 && last < kFarAhead;) {
    absl::SleepFor(absl::Milliseconds(50));
    const int64_t now = count();
    quiet = now == std::exchange(last, now) ? quiet + 1 : 0;
  }
  return last;
}

TEST_F(ReactorTest, AReaderThatStopsStopsTheWorkAndCancellingEndsIt) {
  const auto built = [&] { return CacheInfo().blocks_built(); };
  grpc::ClientContext context;
  const auto stream =
      stub.GetTable(&context, Proto<v1::GetTableRequest>(kEndlessTable));
  v1::GetTableResponse response;
  ASSERT_TRUE(stream->Read(&response) && stream->Read(&response));
  EXPECT_LT(Settled(built), kFarAhead);

  context.TryCancel();
  while (stream->Read(&response)) continue;
  EXPECT_THAT(FromGrpc(stream->Finish()), Fails(absl::StatusCode::kCancelled));
  EXPECT_LT(Settled(built), kFarAhead);
}

TEST_F(ReactorTest, ADeadlineEndsTheWork) {
  grpc::ClientContext context;
  context.set_deadline(
      absl::ToChronoTime(absl::Now() + absl::Milliseconds(200)));
  const auto stream =
      stub.GetTable(&context, Proto<v1::GetTableRequest>(kEndlessTable));
  int64_t received = 0;
  for (v1::GetTableResponse response; stream->Read(&response);) ++received;
  EXPECT_THAT(FromGrpc(stream->Finish()),
              Fails(absl::StatusCode::kDeadlineExceeded));
  EXPECT_LT(Settled([&] { return CacheInfo().blocks_built() - received; }),
            kFarAhead);
}

TEST_F(ReactorTest, ASenderThatDoesNotReadIsStopped) {
  grpc::ClientContext context;
  const auto stream = stub.Encode(&context);
  std::atomic<int64_t> sent = 0;
  std::thread sender([&] {
    stream->Write(Proto<v1::EncodeRequest>(
        "header { spec { sinusoidal { dim: 4096 } } input { dtype: "
        "DTYPE_FLOAT32 shape: [65536, 64, 4096] } }"));
    v1::EncodeRequest request;
    request.mutable_chunk()->set_data(std::string(kMiB, '\0'));
    while (stream->Write(request)) {
      request.mutable_chunk()->set_first_row(64 * ++sent);
    }
  });
  while (sent == 0) std::this_thread::yield();
  EXPECT_LT(Settled([&] { return sent.load(); }), kFarAhead);
  context.TryCancel();
  sender.join();
  for (v1::EncodeResponse response; stream->Read(&response);) continue;
  EXPECT_THAT(FromGrpc(stream->Finish()), Fails(absl::StatusCode::kCancelled));
}

TEST_F(ReactorTest, CallsCancelledAtAnyMomentLeaveNothingHeld) {
  const auto request = Proto<v1::GetTableRequest>(kEndlessTable);
  for (int i = 0; i < 120; ++i) {
    grpc::ClientContext context;
    const auto stream = stub.GetTable(&context, request);
    v1::GetTableResponse response;
    for (int read = 0; read < i % 6; ++read) {
      ASSERT_TRUE(stream->Read(&response));
    }
    context.TryCancel();
    while (stream->Read(&response)) continue;
    ASSERT_FALSE(stream->Finish().ok());
  }
  EXPECT_TRUE(ComesToReport(server, "posenc_stream_bytes 0"));
  // This waits for every reactor, so one that never finished would hang it.
  server.server().Shutdown(absl::Seconds(60));
}

TEST_F(ReactorTest, EveryMethodOfTheSchemaIsServedAndRefusesGarbage) {
  for (const google::protobuf::MethodDescriptor* method : AllMethods()) {
    EXPECT_THAT(CallRaw(server, PathOf(*method), "\xff\xff"),
                IsInvalid(absl::StrCat("not a valid ",
                                       method->input_type()->full_name())));
  }
}

TEST_F(ReactorTest, AnOversizedMessageCostsOnlyItsCall) {
  grpc::ClientContext context;
  const auto stream =
      stub.GetTable(&context, Proto<v1::GetTableRequest>(kEndlessTable));
  v1::GetTableResponse response;
  ASSERT_TRUE(stream->Read(&response));
  for (const google::protobuf::MethodDescriptor* method : AllMethods()) {
    EXPECT_THAT(CallRaw(server, PathOf(*method), std::string(5 * kMiB, 'x')),
                Fails(absl::StatusCode::kResourceExhausted, "4194304"))
        << method->name();
  }
  for (int i = 0; i < 20; ++i) ASSERT_TRUE(stream->Read(&response));
  context.TryCancel();
}

TEST_F(ReactorTest, HealthIsReportedForTheServerAndByName) {
  const std::string check = "/grpc.health.v1.Health/Check";
  const std::string serving = "\x08\x01";
  EXPECT_EQ(ValueOf(CallRaw(server, check, "")), serving);
  EXPECT_EQ(
      ValueOf(CallRaw(server, check, "\x0a\x19posenc.v1.EncodingService")),
      serving);
}

TEST_F(ReactorTest, ShutdownCancelsAStreamThatOutlastsItsGrace) {
  grpc::ClientContext context;
  const auto stream =
      stub.GetTable(&context, Proto<v1::GetTableRequest>(kEndlessTable));
  v1::GetTableResponse response;
  ASSERT_TRUE(stream->Read(&response));
  std::jthread stopper(
      [&] { server.server().Shutdown(absl::Milliseconds(50)); });
  while (stream->Read(&response)) continue;
  EXPECT_FALSE(stream->Finish().ok());
}

TEST_F(ReactorTest, AnAddressThatCannotBeUsedStopsTheStart) {
  EXPECT_THAT(
      Server::Start({.listen = server.address()}),
      Fails(absl::StatusCode::kUnavailable, server.address(), "free port"));
  for (const char* address : {"127.0.0.1", "127.0.0.1:70000", "50051"}) {
    EXPECT_THAT(Server::Start({.listen = address}), IsInvalid("HOST:PORT"));
  }
}

}  // namespace
}  // namespace posenc
