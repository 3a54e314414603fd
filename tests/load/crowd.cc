// posenc-crowd: many clients of our own servers, each on its own connection.
// Every byte that they get is checked, and a summary is printed as JSON.

#include <poll.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iostream>
#include <latch>
#include <map>
#include <mutex>
#include <string>
#include <thread>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"
#include "core/tensor/chunk.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "posenc/v1/encoding_service.grpc.pb.h"

namespace posenc {
namespace {

constexpr int kWidth = 1024;
constexpr int64_t kRowBytes = kWidth * sizeof(float);

struct Scenario {
  std::string address;
  int clients = 1;
  int stuck = 0;
  int64_t rows = 4096;
  bool distinct = false;
  bool encodes = false;
  absl::Duration repeat_for;
};

// The paper's encoding, at a base of the table's own.
double BaseOf(int table) { return 10000 + table; }

v1::EncodingSpec SpecOf(int table) {
  v1::EncodingSpec spec = Sinusoidal(kWidth);
  spec.mutable_sinusoidal()->set_base(BaseOf(table));
  return spec;
}

// Compares one value of each row with libm's, and hashes all of them.
class CheckingSink : public TensorSink {
 public:
  explicit CheckingSink(int table) : base_(BaseOf(table)) {}

  absl::Status Begin(const v1::TensorInfo& /*info*/) override {
    return absl::OkStatus();
  }

  absl::Status Append(ByteSpan bytes) override {
    for (size_t at = 0; at < bytes.size(); at += kRowBytes, ++row_) {
      const int64_t channel = 2 * row_ % kWidth;
      float value = 0;
      std::memcpy(&value, &bytes[at + channel * sizeof(float)], sizeof(value));
      const double angle = row_ * std::pow(base_, -1.0 * channel / kWidth);
      if (!(std::abs(value - std::sin(angle)) < 1e-7)) {
        return absl::InternalError(absl::StrCat("row ", row_, " is wrong"));
      }
      digest_ = digest_ * 31 + Checksum(bytes.subspan(at, kRowBytes));
    }
    return absl::OkStatus();
  }

  int64_t rows() const { return row_; }
  uint64_t digest() const { return digest_; }

 private:
  double base_;
  int64_t row_ = 0;
  uint64_t digest_ = 0;
};

// Encoding these gives the table itself.
class Zeros : public TensorSource {
 public:
  explicit Zeros(int64_t rows)
      : info_(MakeTensorInfo(v1::DTYPE_FLOAT32, {rows, kWidth})) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t /*offset*/, MutableByteSpan out) override {
    std::memset(out.data(), 0, out.size());
    return absl::OkStatus();
  }

 private:
  v1::TensorInfo info_;
};

// Channels with equal arguments would share a connection.
std::shared_ptr<grpc::Channel> OwnChannel(const std::string& address) {
  grpc::ChannelArguments arguments;
  arguments.SetInt(GRPC_ARG_USE_LOCAL_SUBCHANNEL_POOL, 1);
  arguments.SetInt(GRPC_ARG_ENABLE_RETRIES, 0);
  return grpc::CreateCustomChannel(address, grpc::InsecureChannelCredentials(),
                                   arguments);
}

class Crowd {
 public:
  explicit Crowd(Scenario scenario) : scenario_(std::move(scenario)) {}

  void Run() {
    std::vector<std::jthread> threads;
    threads.reserve(scenario_.clients + scenario_.stuck);
    for (int i = 0; i < scenario_.stuck; ++i) {
      threads.emplace_back([this, i] { NeverRead(scenario_.clients + i); });
    }
    for (int i = 0; i < scenario_.clients; ++i) {
      threads.emplace_back([this, i] { Read(scenario_.distinct ? i : 0); });
    }
    start_.arrive_and_wait();
    const absl::Time began = absl::Now();
    readers_done_.wait();
    seconds_ = absl::ToDoubleSeconds(absl::Now() - began);
  }

  void Report() const {
    std::cout << absl::StrFormat(
        R"({"calls": %d, "failures": %d, "seconds": %.2f})", calls_, failures_,
        seconds_);
  }

 private:
  Client NewClient() const {
    // A list of replicas needs the library's own balancing.
    if (scenario_.address.starts_with("ipv4:")) {
      return *Client::Connect(scenario_.address);
    }
    return {OwnChannel(scenario_.address), scenario_.address};
  }

  void Read(int table) {
    const Client client = NewClient();
    start_.arrive_and_wait();
    const absl::Time end = absl::Now() + scenario_.repeat_for;
    do {
      CheckingSink sink(table);
      Zeros zeros(scenario_.rows);
      const auto result =
          scenario_.encodes
              ? client.Encode(zeros, SpecOf(table), {}, sink)
              : client.GetTable(SpecOf(table), Range(scenario_.rows),
                                v1::DTYPE_FLOAT32, sink);
      const std::lock_guard lock(mutex_);
      ++calls_;
      if (!result.ok()) {
        Fail(result.status());
      } else if (sink.rows() != scenario_.rows ||
                 digests_.emplace(table, sink.digest()).first->second !=
                     sink.digest()) {
        Fail(absl::InternalError("two copies of a table differ"));
      }
    } while (absl::Now() < end);
    readers_done_.count_down();
  }

  // Asks for 4 GiB, until the server takes the call, and then reads none of it.
  void NeverRead(int table) {
    v1::EncodingService::Stub stub(OwnChannel(scenario_.address));
    v1::GetTableRequest request;
    *request.mutable_spec() = SpecOf(table);
    *request.mutable_positions() = Range(1 << 20);
    start_.arrive_and_wait();
    while (!readers_done_.try_wait()) {
      grpc::ClientContext context;
      const auto stream = stub.GetTable(&context, request);
      if (v1::GetTableResponse header; stream->Read(&header)) {
        readers_done_.wait();
        context.TryCancel();
      }
      absl::SleepFor(absl::Milliseconds(300));
    }
  }

  // Needs mutex_.
  void Fail(const absl::Status& status) {
    ++failures_;
    std::cerr << status << "\n";
  }

  const Scenario scenario_;
  std::latch start_{scenario_.clients + scenario_.stuck + 1};
  std::latch readers_done_{scenario_.clients};
  double seconds_ = 0;

  std::mutex mutex_;  // Guards all below.
  std::map<int, uint64_t> digests_;
  int64_t calls_ = 0;
  int64_t failures_ = 0;
};

// Times GetRows until standard input ends. It needs a process of its own, or it
// would time the crowd's queue for gRPC's one polling thread.
absl::StatusOr<int> TimeSmallCalls(const std::string& address) {
  POSENC_ASSIGN_OR_RETURN(const Client client, Client::Connect(address));
  POSENC_RETURN_IF_ERROR(client.GetRows(SpecOf(-1), Range(1)).status());
  std::cout << "connected" << std::endl;
  std::vector<double> times;
  pollfd input = {.fd = STDIN_FILENO, .events = POLLIN};
  do {
    const absl::Time asked = absl::Now();
    POSENC_RETURN_IF_ERROR(client.GetRows(SpecOf(-1), Range(1)).status());
    times.push_back(absl::ToDoubleMilliseconds(absl::Now() - asked));
  } while (poll(&input, 1, /*timeout=*/5) == 0);
  std::sort(times.begin(), times.end());
  std::cout << absl::StrFormat(
      R"({"get_rows": %d, "p50_ms": %.2f, "p99_ms": %.2f})", times.size(),
      times[times.size() / 2], times[times.size() * 99 / 100]);
  return kExitOk;
}

int Main(int argc, char** argv) {
  Scenario scenario;
  Command command("posenc-crowd", "Many clients at once.");
  command.AddArgument("ADDRESS", "The server, or ipv4:A,B for replicas",
                      &scenario.address);
  command.AddFlag("--clients", "N", "Clients that read", &scenario.clients);
  command.AddFlag("--stuck", "N", "Others that never do", &scenario.stuck);
  command.AddFlag("--rows", "N", "Rows of 4 KiB in a table", &scenario.rows);
  command.AddFlag("--repeat-for", "TIME", "Keep asking", &scenario.repeat_for);
  command.AddSwitch("--distinct", "A table for each client",
                    &scenario.distinct);
  command.AddSwitch("--encode", "Call Encode, and not GetTable",
                    &scenario.encodes);
  bool probes = false;
  command.AddSwitch("--probe", "Only time GetRows, until the input ends",
                    &probes);
  command.SetAction([&]() -> absl::StatusOr<int> {
    if (probes) return TimeSmallCalls(scenario.address);
    Crowd crowd(scenario);
    crowd.Run();
    crowd.Report();
    return kExitOk;
  });
  return command.Run(argc, argv);
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) { return posenc::Main(argc, argv); }
