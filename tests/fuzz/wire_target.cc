// An input is a call: a line with the method's name, and then its requests,
// each after a little-endian length of two bytes. The call's job gets them as
// it would from the reactor, with no socket between.

#include <algorithm>
#include <memory>
#include <optional>
#include <set>

#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/engine/engine.h"
#include "core/formats/header_bytes.h"
#include "core/tensor/chunk.h"
#include "core/tensor/tensor_info.h"
#include "posenc/v1/plot.pb.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/seeded_store.h"
#include "tests/fuzz/wire_seeds.h"
#include "tests/support/scatter.h"

namespace posenc::fuzz {
namespace {

namespace protobuf = ::google::protobuf;

struct RawCall {
  static RawCall Parse(absl::string_view input) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(input, absl::MaxSplits('\n', 1));
    RawCall call = {std::string{parts.first}};
    for (absl::string_view rest = parts.second; rest.size() >= 2;) {
      call.requests.emplace_back(
          rest.substr(2, DecodeLength(rest.substr(0, 2))));
      rest.remove_prefix(2 + call.requests.back().size());
    }
    return call;
  }

  std::string Serialize() const {
    std::string input = method + "\n";
    for (const std::string& request : requests) {
      input += EncodeLength(request.size(), 2) + request;
    }
    return input;
  }

  std::string method;
  std::vector<std::string> requests;
};

// Any name leads to some method.
const Method& MethodNamed(const std::string& name) {
  for (const Method& method : Engine::Methods()) {
    if (method.name() == name) return method;
  }
  return Engine::Methods()[name.size() % Engine::Methods().size()];
}

const protobuf::MethodDescriptor& SchemaOf(const Method& method) {
  const auto* const descriptor =
      protobuf::DescriptorPool::generated_pool()->FindMethodByName(
          absl::StrCat(method.service(), ".", method.name()));
  Require(descriptor != nullptr, "a method is in the schema", method.path);
  return *descriptor;
}

std::unique_ptr<protobuf::Message> NewMessage(
    const protobuf::Descriptor* type) {
  return std::unique_ptr<protobuf::Message>(
      protobuf::MessageFactory::generated_factory()->GetPrototype(type)->New());
}

// The message in the field `name` of `parent`, if it has one that is set.
const protobuf::Message* Member(const protobuf::Message* parent,
                                const std::string& name) {
  if (parent == nullptr) return nullptr;
  const auto* const field = parent->GetDescriptor()->FindFieldByName(name);
  if (field == nullptr || !parent->GetReflection()->HasField(*parent, field)) {
    return nullptr;
  }
  return &parent->GetReflection()->GetMessage(*parent, field);
}

// Checks responses as a client would.
class ResponseChecker {
 public:
  explicit ResponseChecker(const protobuf::MethodDescriptor& method)
      : method_(method) {}

  void Accept(const Frame& frame) {
    const std::string bytes =
        absl::StrCat(frame.head, AsText(frame.payload.span()));
    Require(std::ssize(bytes) <= kMaxMessageBytes, "a response fits a message");
    const auto response = NewMessage(method_.output_type());
    Require(response->ParseFromString(bytes), "a client can parse a response");
    ++responses_;
    if (const auto* tensor =
            Member(Member(response.get(), "header"), "tensor")) {
      missing_bytes_ =
          Required(ByteSize(dynamic_cast<const v1::TensorInfo&>(*tensor)),
                   "a header declares a tensor");
    }
    if (const auto* plot = dynamic_cast<v1::PlotResponse*>(response.get())) {
      Require(!absl::StrContains(plot->svg(), "<script") &&
                  !absl::StrContains(plot->svg(), '\0'),
              "text in a plot stays text");
    }
    if (const auto* member = Member(response.get(), "chunk")) {
      const auto& chunk = dynamic_cast<const v1::Chunk&>(*member);
      Require(chunk.checksum() == Checksum(AsBytes(chunk.data())),
              "a chunk has its checksum");
      missing_bytes_ -= std::ssize(chunk.data());
      Require(missing_bytes_ >= 0, "chunks stay within what was declared");
    }
  }

  void Finish(bool was_resumed) const {
    Require(responses_ == 1 || (responses_ > 1 && method_.server_streaming()),
            "a call that succeeds has its answer");
    Require(missing_bytes_ == 0 || was_resumed || !method_.server_streaming(),
            "a stream is whole");
  }

 private:
  const protobuf::MethodDescriptor& method_;
  int responses_ = 0;
  int64_t missing_bytes_ = 0;
};

bool IsResumed(const RawCall& call, const Method& method) {
  const auto first = NewMessage(SchemaOf(method).input_type());
  return !call.requests.empty() && first->ParseFromString(call.requests[0]) &&
         (Member(first.get(), "resume") != nullptr ||
          Member(Member(first.get(), "header"), "resume") != nullptr);
}

// Whether the call succeeds. One that would take long is cancelled instead.
bool Drive(Engine& engine, const RawCall& call, const Method& method) {
  constexpr int kMaxSteps = 200;
  constexpr int kSliceBytes = 50;  // gRPC delivers a message in pieces.
  constexpr int64_t kMaxBytes = 256 * kKiB;
  const std::unique_ptr<Job> job = engine.Start(method);
  ResponseChecker checker(SchemaOf(method));
  size_t next = 0;
  int64_t sent = 0;
  for (int step = 0; job->state() != Job::State::kDone; ++step) {
    Require(job->memory_bytes() >= 0, "a job's memory is a size");
    if (step == kMaxSteps || sent > kMaxBytes ||
        job->memory_bytes() > 64 * kMiB) {
      return false;
    }
    absl::Status status;
    if (job->state() == Job::State::kHasWork) {
      status = job->Work();
    } else if (job->state() == Job::State::kHasResponse) {
      const absl::StatusOr<Frame> frame = job->NextResponse();
      status = frame.status();
      if (frame.ok()) {
        checker.Accept(*frame);
        sent += frame->head.size() + frame->payload.size();
      }
    } else if (next < call.requests.size()) {
      status = job->OnRequest(Scatter(call.requests[next++], kSliceBytes));
    } else {
      Require(next++ == call.requests.size(),
              "a job wants no request after the last");
      status = job->OnRequestsEnd();
    }
    if (!Accepted(status)) return false;
  }
  checker.Finish(IsResumed(call, method));
  return true;
}

bool RunWire(const std::string& input) {
  const RawCall call = RawCall::Parse(input);
  SeededStore seeded;
  const Method& method = MethodNamed(call.method);
  const bool succeeded = Drive(seeded.engine(), call, method);
  if (method.service() == "posenc.v1.StoreService") {
    const v1::ListVersionsResponse listing =
        Required(seeded.store().List({}), "the store can still be listed");
    for (const v1::TableVersion& version : listing.versions()) {
      Require(version.problem().empty(), "no call damages the store",
              version.problem());
    }
    Require(succeeded || listing.versions_size() >= 2,
            "a call that fails loses nothing");
  }
  return succeeded;
}

std::vector<std::string> WireSeeds() {
  std::vector<std::string> seeds;
  std::set<std::string> covered;
  for (const SeedCall& seed : SeedCalls()) {
    const Method& method = MethodNamed(seed.method);
    RawCall call = {seed.method};
    for (const std::string& text : seed.requests) {
      const auto request = NewMessage(SchemaOf(method).input_type());
      ParseText(text, *request);
      call.requests.push_back(request->SerializeAsString());
    }
    covered.insert(seed.method);
    seeds.push_back(call.Serialize());
  }
  for (const Method& method : Engine::Methods()) {
    Require(covered.contains(absl::StrCat(method.name())),
            "every method has a seed in wire_seeds.cc", method.path);
  }
  return seeds;
}

// Changes a field of one request, or repeats or drops it.
void MutateCall(std::string& input, Mutation& mutation) {
  RawCall call = RawCall::Parse(input);
  if (call.requests.empty()) call.requests.emplace_back();
  const auto chosen =
      call.requests.begin() +
      (mutation.OneIn(2) ? 0 : mutation.Below(call.requests.size()));
  const auto request =
      NewMessage(SchemaOf(MethodNamed(call.method)).input_type());
  if (mutation.OneIn(20)) {
    call.requests.erase(chosen);
  } else if (mutation.OneIn(20)) {
    call.requests.push_back(std::string(*chosen));
  } else if (request->ParseFromString(*chosen)) {
    MutateMessage(*request, mutation);
    *chosen = request->SerializeAsString();
  } else {
    mutation.mutate_bytes(*chosen);
  }
  input = call.Serialize();
}

}  // namespace

Target WireTarget() {
  return {"wire", RunWire, WireSeeds, WireDictionary(), MutateCall};
}

}  // namespace posenc::fuzz
