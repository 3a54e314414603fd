// posenc-client-timer times calls of the C++ client. Like any client, it reads
// its TLS settings from the environment.

#include <sys/mman.h>

#include <algorithm>
#include <iostream>
#include <utility>

#include "client/cpp/client.h"
#include "client/cpp/retry.h"
#include "core/base/limits.h"
#include "google/protobuf/wrappers.pb.h"
#include "grpcpp/grpcpp.h"
#include "tests/bench/timer.h"

namespace posenc {
namespace {

// Drops what arrives, unless it is to be kept.
class CountingSink : public TensorSink {
 public:
  explicit CountingSink(std::ostream* kept) : kept_(kept) {}

  absl::Status Begin(const v1::TensorInfo& /*info*/) override {
    return absl::OkStatus();
  }

  absl::Status Append(ByteSpan bytes) override {
    Keep(bytes, kept_);
    bytes_ += bytes.size();
    return absl::OkStatus();
  }

  absl::Status AppendScattered(const ScatteredBytes& bytes) override {
    for (const ByteSpan piece : bytes.pieces()) {
      POSENC_RETURN_IF_ERROR(Append(piece));
    }
    return absl::OkStatus();
  }

  absl::Status Expect(int64_t bytes) const {
    if (bytes == bytes_) return absl::OkStatus();
    return absl::DataLossError(absl::StrCat(bytes_, " of ", bytes, " arrived"));
  }

 private:
  std::ostream* kept_;
  int64_t bytes_ = 0;
};

absl::Status Fetch(const Client& client, const Order& order,
                   std::ostream* kept) {
  CountingSink sink(kept);
  POSENC_RETURN_IF_ERROR(
      client.GetTable(order.spec, Range(order.rows), order.dtype, sink)
          .status());
  return sink.Expect(order.bytes);
}

absl::Status Encode(const Client& client, const Order& order,
                    std::ostream* kept) {
  POSENC_ASSIGN_OR_RETURN(
      BufferSource source,
      BufferSource::Sharing(
          MakeTensorInfo(order.dtype, {order.rows, order.dim}), order.input));
  CountingSink sink(kept);
  POSENC_RETURN_IF_ERROR(client.Encode(source, order.spec, {}, sink).status());
  return sink.Expect(order.bytes);
}

// Encode's traffic with no checksum and no protobuf, for posenc-bare-server.
absl::Status Echo(const Client& client, const Order& order,
                  std::ostream* kept) {
  using client_internal::Call;
  const auto send = [&](client_internal::Write write) {
    for (int64_t at = 0; at < order.bytes; at += kChunkBytes) {
      const int64_t size = std::min(kChunkBytes, order.bytes - at);
      write({.payload = order.input.Slice(at, size)});
    }
    return absl::OkStatus();
  };
  CountingSink sink(kept);
  const client_internal::Attempt attempt = client_internal::RunOnce(
      client.endpoint(),
      {"/bare/Echo", Call::Kind::kExchange, absl::InfiniteFuture()}, send,
      [&](const ScatteredBytes& bytes) { return sink.AppendScattered(bytes); });
  POSENC_RETURN_IF_ERROR(attempt.status);
  return sink.Expect(order.bytes);
}

absl::Status GetRows(const Client& client, const Order& order,
                     std::ostream* kept) {
  POSENC_ASSIGN_OR_RETURN(
      const Tensor rows,
      client.GetRows(order.spec, Range(order.rows), order.dtype));
  Keep(rows.bytes(), kept);
  return absl::OkStatus();
}

// On the wire, each message is one wrapped value.
absl::Status CheckHealth(const Client& client, const Order& /*order*/,
                         std::ostream* /*kept*/) {
  constexpr int kServing = 1;
  POSENC_ASSIGN_OR_RETURN(
      const auto health,
      client_internal::CallUnary<google::protobuf::Int32Value>(
          client.endpoint(), "/grpc.health.v1.Health/Check",
          google::protobuf::StringValue()));
  if (health.value() == kServing) return absl::OkStatus();
  return absl::UnavailableError("not serving");
}

// Flight sends from a NumPy array, which asks for huge pages in the same way.
SharedBytes CopyToHugePages(const SharedBytes& bytes) {
  constexpr int64_t kPageBytes = 4096;
  Buffer copy(bytes.size());
  const int64_t skipped =
      -reinterpret_cast<uintptr_t>(copy.data()) % kPageBytes;
  if (bytes.size() >= 4 * kMiB) {
    madvise(copy.data() + skipped, bytes.size() - skipped, MADV_HUGEPAGE);
  }
  std::copy_n(bytes.data(), bytes.size(), copy.data());
  return std::move(copy).Share();
}

absl::StatusOr<Work> Prepare(Order order) {
  order.input = CopyToHugePages(order.input);
  POSENC_ASSIGN_OR_RETURN(const Client client, Client::Connect(order.address));
  for (const auto& [name, call] : {std::pair{"fetch", &Fetch},
                                   {"encode", &Encode},
                                   {"echo", &Echo},
                                   {"rows", &GetRows},
                                   {"health", &CheckHealth}}) {
    if (order.work != name) continue;
    return [order, client, call = call](std::ostream* kept) {
      return call(client, order, kept);
    };
  }
  return InvalidArgument("there is no work called ", order.work);
}

}  // namespace
}  // namespace posenc

int main() {
  std::cout << "gRPC " << grpc::Version() << std::endl;
  return posenc::ServeTimer(posenc::Prepare);
}
