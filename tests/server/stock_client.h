// Calls made as someone else's client would: generated stubs, default limits.

#ifndef POSENC_TESTS_SERVER_STOCK_CLIENT_H_
#define POSENC_TESTS_SERVER_STOCK_CLIENT_H_

#include <algorithm>
#include <string>
#include <vector>

#include "absl/time/clock.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "tests/support/test_server.h"

namespace posenc {

// 65,536 blocks.
inline constexpr const char* kEndlessTable =
    "spec { sinusoidal { dim: 4096 } } positions { range { length: 4194304 } }";

// Whether the server's metrics come to have a line that matches `pattern`.
inline bool ComesToReport(TestServer& server, const std::string& pattern) {
  const testing::Matcher<std::string> has_line =
      testing::ContainsRegex("\n" + pattern + "\n");
  for (int i = 0; i < 3000; ++i) {
    if (has_line.Matches(server.server().RenderMetrics())) return true;
    absl::SleepFor(absl::Milliseconds(20));
  }
  return false;
}

struct StreamResult {
  absl::Status status;
  v1::ResultHeader header;
  std::string data;
  size_t largest_chunk = 0;
};

class StockClientTest : public testing::Test {
 protected:
  StreamResult GetTable(const v1::GetTableRequest& request) {
    grpc::ClientContext context;
    return ReadAll<v1::GetTableResponse>(*stub.GetTable(&context, request));
  }

  StreamResult GetTable(const std::string& request) {
    return GetTable(Proto<v1::GetTableRequest>(request));
  }

  // For small requests only: it writes them all before it reads.
  StreamResult Encode(const std::vector<v1::EncodeRequest>& requests) {
    grpc::ClientContext context;
    const auto stream = stub.Encode(&context);
    for (const v1::EncodeRequest& request : requests) stream->Write(request);
    stream->WritesDone();
    return ReadAll<v1::EncodeResponse>(*stream);
  }

  v1::CacheInfo CacheInfo() {
    return ValueOf(server.NewClient().Describe()).server().cache();
  }

  TestServer server{{.cache_bytes = 32 * kMiB, .threads = 3}};
  v1::EncodingService::Stub stub{server.NewChannel()};

 private:
  template <typename Response, typename Stream>
  static StreamResult ReadAll(Stream& stream) {
    StreamResult result;
    for (Response response; stream.Read(&response);) {
      if (response.has_header()) result.header = response.header();
      if (!response.has_chunk()) continue;
      const std::string& data = response.chunk().data();
      EXPECT_EQ(response.chunk().checksum(), Checksum(AsBytes(data)));
      result.data += data;
      result.largest_chunk = std::max(result.largest_chunk, data.size());
    }
    result.status = FromGrpc(stream.Finish());
    return result;
  }
};

}  // namespace posenc

#endif  // POSENC_TESTS_SERVER_STOCK_CLIENT_H_
