#include "client/cpp/client.h"

#include <atomic>
#include <cmath>
#include <functional>
#include <numeric>
#include <thread>

#include "absl/time/clock.h"
#include "client/cpp/retry.h"
#include "grpcpp/server_builder.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "tests/support/test_server.h"

namespace posenc {
namespace {

// Passes calls on to a real server, and lets a test tamper with each chunk of
// the answers. An error from `tamper` ends the call with that status.
class Proxy : public v1::EncodingService::Service {
 public:
  using Tamper =
      std::function<grpc::Status(int chunk_of_call, v1::Chunk& chunk)>;

  Proxy(const TestServer& upstream, Tamper tamper)
      : stub_(upstream.NewChannel()),
        tamper_(std::move(tamper)),
        server_(grpc::ServerBuilder()
                    .AddListeningPort("127.0.0.1:0",
                                      grpc::InsecureServerCredentials(), &port_)
                    .RegisterService(this)
                    .BuildAndStart()) {}

  Client NewClient(const ClientOptions& options = {}) const {
    return ValueOf(
        Client::Connect("127.0.0.1:" + std::to_string(port_), options));
  }

  int calls() const { return calls_; }

  grpc::Status GetTable(
      grpc::ServerContext* /*context*/, const v1::GetTableRequest* request,
      grpc::ServerWriter<v1::GetTableResponse>* down) override {
    grpc::ClientContext context;
    return PassOn<v1::GetTableResponse>(*stub_.GetTable(&context, *request),
                                        *down);
  }

  grpc::Status Encode(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::EncodeResponse, v1::EncodeRequest>* down)
      override {
    grpc::ClientContext context;
    return PassBothWays(context, *stub_.Encode(&context), *down);
  }

  grpc::Status BuildPositions(
      grpc::ServerContext* /*context*/,
      grpc::ServerReaderWriter<v1::BuildPositionsResponse,
                               v1::BuildPositionsRequest>* down) override {
    grpc::ClientContext context;
    return PassBothWays(context, *stub_.BuildPositions(&context), *down);
  }

 private:
  template <typename Response, typename Up, typename Down>
  grpc::Status PassOn(Up& up, Down& down) {
    ++calls_;
    int chunks = 0;
    for (Response response; up.Read(&response); down.Write(response)) {
      if (!response.has_chunk()) continue;
      grpc::Status status = tamper_(chunks++, *response.mutable_chunk());
      if (!status.ok()) return status;
    }
    return grpc::Status::OK;
  }

  // Takes in every request first, which the real server never does.
  template <typename Up, typename Response, typename Request>
  grpc::Status PassBothWays(grpc::ClientContext& context, Up& up,
                            grpc::ServerReaderWriter<Response, Request>& down) {
    std::vector<Request> requests;
    for (Request request; down.Read(&request);) requests.push_back(request);
    const std::jthread sender([&] {
      for (const Request& request : requests) up.Write(request);
      up.WritesDone();
    });
    grpc::Status status = PassOn<Response>(up, down);
    context.TryCancel();
    return status;
  }

  v1::EncodingService::Stub stub_;
  Tamper tamper_;
  std::atomic<int> calls_ = 0;
  int port_ = 0;
  std::unique_ptr<grpc::Server> server_;
};

grpc::Status BreakAfterTwoChunks(int chunk, v1::Chunk& /*unused*/) {
  return chunk < 2 ? grpc::Status::OK : grpc::Status(grpc::UNAVAILABLE, "gone");
}

grpc::Status FlipABit(v1::Chunk& chunk) {
  (*chunk.mutable_data())[100] ^= 1;
  return grpc::Status::OK;
}

class FunctionSink : public TensorSink {
 public:
  explicit FunctionSink(std::function<absl::Status(ByteSpan)> append)
      : append_(std::move(append)) {}
  absl::Status Begin(const v1::TensorInfo& /*info*/) override {
    return absl::OkStatus();
  }
  absl::Status Append(ByteSpan bytes) override { return append_(bytes); }

 private:
  std::function<absl::Status(ByteSpan)> append_;
};

class ClientTest : public testing::Test {
 protected:
  // Channel 0 of each row is the sine of its position, plus `x`.
  static void ExpectSines(absl::Span<const float> values, size_t rows, int dim,
                          const std::function<double(int64_t)>& position_of,
                          double x = 0) {
    ASSERT_EQ(values.size(), rows * dim);
    for (size_t row = 0; row < rows; ++row) {
      ASSERT_NEAR(values[row * dim], x + std::sin(position_of(row)), 3e-7)
          << "row " << row;
    }
  }

  static absl::StatusOr<Tensor> EncodeOnes(const Client& client,
                                           absl::Span<const int64_t> shape,
                                           const EncodeOptions& options) {
    const std::vector<float> ones(ElementCount(shape), 1);
    BufferSource source = ValueOf(BufferSource::Create(
        MakeTensorInfo(v1::DTYPE_FLOAT32, shape), AsBytes(ones)));
    Tensor result;
    POSENC_RETURN_IF_ERROR(
        client.Encode(source, Sinusoidal(shape.back()), options, result)
            .status());
    return result;
  }

  TestServer server;
};

TEST_F(ClientTest, FillsTheCallersBufferIfItFits) {
  std::vector<float> buffer(3000 * 256);
  BufferSink too_large(AsMutableBytes(buffer));
  EXPECT_THAT(server.NewClient().GetTable(Sinusoidal(256), Range(2),
                                          v1::DTYPE_FLOAT32, too_large),
              IsInvalid("takes 2048"));
  BufferSink sink(AsMutableBytes(buffer));
  ASSERT_OK(server.NewClient().GetTable(Sinusoidal(256), Range(3000, -5),
                                        v1::DTYPE_FLOAT32, sink));
  ExpectSines(buffer, 3000, 256, [](int64_t row) { return row - 5; });
}

TEST_F(ClientTest, ATableResumesFromTheLastGoodRow) {
  Proxy proxy(server, BreakAfterTwoChunks);
  const Tensor table =
      ValueOf(proxy.NewClient().GetTable(Sinusoidal(1024), Range(1500, 3)));
  ExpectSines(table.values<float>(), 1500, 1024,
              [](int64_t row) { return row + 3; });
  EXPECT_EQ(proxy.calls(), 3);
}

TEST_F(ClientTest, EncodeResumesWithItsPositions) {
  Proxy proxy(server, BreakAfterTwoChunks);
  std::vector<int64_t> ids(1500);
  std::iota(ids.rbegin(), ids.rend(), 0);
  const Tensor result = ValueOf(
      EncodeOnes(proxy.NewClient(), {3, 500, 1024},
                 {.scale = 2, .placement = TokenPositions{Integers(ids)}}));
  ExpectSines(
      result.values<float>(), 1500, 1024,
      [](int64_t row) { return 1499 - row; }, 2);
  EXPECT_EQ(proxy.calls(), 3);
}

TEST_F(ClientTest, RepeatedPositionIdsArriveOnce) {
  std::atomic<bool> broke = false;
  Proxy proxy(server, [&](int chunk, v1::Chunk& data) {
    return chunk == 2 && !broke.exchange(true)
               ? BreakAfterTwoChunks(chunk, data)
               : grpc::Status::OK;
  });
  Tensor ids;
  ASSERT_OK(proxy.NewClient().BuildPositions(
      Proto<v1::BuildPositionsHeader>("segments { lengths: 400000 }"), nullptr,
      ids));
  std::vector<int64_t> expected(400000);
  std::iota(expected.begin(), expected.end(), 0);
  EXPECT_TRUE(ids.values<int64_t>() == expected);
  EXPECT_EQ(proxy.calls(), 2);
}

TEST_F(ClientTest, ADamagedChunkIsFetchedAgain) {
  Proxy proxy(server, [](int chunk, v1::Chunk& data) {
    return chunk == 1 ? FlipABit(data) : grpc::Status::OK;
  });
  const Tensor table =
      ValueOf(proxy.NewClient().GetTable(Sinusoidal(1024), Range(768)));
  EXPECT_TRUE(table.bytes() ==
              ValueOf(server.NewClient().GetTable(Sinusoidal(1024), Range(768)))
                  .bytes());
  EXPECT_EQ(proxy.calls(), 3);
}

TEST_F(ClientTest, DamageThatPersistsNeverReachesTheSink) {
  Proxy proxy(server,
              [](int /*chunk*/, v1::Chunk& data) { return FlipABit(data); });
  Tensor table;
  EXPECT_THAT(proxy.NewClient({.resume_timeout = absl::Milliseconds(100)})
                  .GetTable(Sinusoidal(64), Range(4), v1::DTYPE_FLOAT32, table),
              Fails(absl::StatusCode::kDataLoss, "row 0", "checksum"));
  EXPECT_TRUE(table.bytes().empty());
}

TEST_F(ClientTest, AnAnswerThatEndsEarlyIsAnError) {
  Proxy proxy(server, [](int /*chunk*/, v1::Chunk& data) {
    data.mutable_data()->resize(256);
    data.set_checksum(Checksum(AsBytes(data.data())));
    return grpc::Status::OK;
  });
  EXPECT_THAT(proxy.NewClient().GetTable(Sinusoidal(64), Range(4)),
              Fails(absl::StatusCode::kInternal, "ended at row 1"));
}

TEST_F(ClientTest, ASinksErrorEndsTheCallAndIsNotRetried) {
  int appends = 0;
  FunctionSink sink([&](ByteSpan /*bytes*/) {
    ++appends;
    return absl::UnavailableError("disk");
  });
  EXPECT_THAT(server.NewClient().GetTable(Sinusoidal(4096), Range(1 << 20),
                                          v1::DTYPE_FLOAT32, sink),
              Fails(absl::StatusCode::kUnavailable, "disk"));
  EXPECT_EQ(appends, 1);
}

TEST_F(ClientTest, ListsLongerThanAMessageAreSplit) {
  std::vector<double> halves(600'000);
  for (size_t i = 0; i < halves.size(); ++i) halves[i] = 0.5 * i;
  const auto half = [](int64_t row) { return 0.5 * row; };
  const Client client = server.NewClient();
  const Tensor table = ValueOf(client.GetTable(Sinusoidal(2), Reals(halves)));
  EXPECT_THAT(table.info().shape(), testing::ElementsAre(600'000, 2));
  ExpectSines(table.values<float>(), 600'000, 2, half);
  ExpectSines(
      ValueOf(EncodeOnes(client, {600'000, 2}, {.placement = Reals(halves)}))
          .values<float>(),
      600'000, 2, half, 1);

  v1::SequenceStarts starts;
  for (int64_t i = 0; i < 600'000; ++i) {
    starts.add_starts((int64_t{1} << 52) + i);
  }
  ExpectSines(
      ValueOf(EncodeOnes(client, {600'000, 1, 2}, {.placement = starts}))
          .values<float>(),
      600'000, 2, [](int64_t row) { return 0x1p52 + row; }, 1);
}

TEST_F(ClientTest, AFirstFailureIsRetriedHoweverLateItComes) {
  const Client client = server.NewClient({.connect_timeout = absl::Seconds(1)});
  int attempts = 0;
  EXPECT_OK(client_internal::WithRetries(
      client.endpoint(), absl::InfiniteFuture(),
      [&]() -> client_internal::Attempt {
        if (++attempts > 1) return {};
        absl::SleepFor(absl::Milliseconds(1100));
        return {.status = absl::UnavailableError("gone"), .retryable = true};
      }));
  EXPECT_EQ(attempts, 2);
}

TEST_F(ClientTest, OneUnalignedEncodeLeavesAHotTableCached) {
  const TestServer small({.cache_bytes = 16 * kMiB});
  const Client client = small.NewClient();
  // Twice would do, but for the moment that gRPC takes to let go of a block.
  for (int i = 0; i < 4; ++i) {
    ASSERT_OK(client.GetTable(Sinusoidal(1024), Range(1024)));
  }
  ASSERT_OK(EncodeOnes(client, {7680, 512}, {.placement = Range(7680, 1)}));
  ASSERT_OK(client.GetTable(Sinusoidal(1024), Range(1024)));
  EXPECT_EQ(ValueOf(client.Describe()).server().cache().blocks_built(), 4 + 16);
}

TEST_F(ClientTest, TimeoutsNameTheServer) {
  FunctionSink discard([](ByteSpan /*bytes*/) { return absl::OkStatus(); });
  EXPECT_THAT(
      server.NewClient({.timeout = absl::Milliseconds(100)})
          .GetTable(Sinusoidal(4096), Range(1 << 22), v1::DTYPE_FLOAT32,
                    discard),
      Fails(absl::StatusCode::kDeadlineExceeded, server.address(), "100ms"));
  server.server().Shutdown(absl::ZeroDuration());
  EXPECT_THAT(
      server.NewClient({.connect_timeout = absl::Milliseconds(100)}).Describe(),
      Fails(absl::StatusCode::kUnavailable, server.address(), "cannot reach"));
}

}  // namespace
}  // namespace posenc
