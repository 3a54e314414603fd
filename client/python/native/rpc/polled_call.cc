#include "client/python/native/rpc/polled_call.h"

#include <system_error>
#include <thread>
#include <utility>

#include "absl/time/clock.h"
#include "core/base/metadata.h"
#include "wire/byte_buffers.h"

namespace posenc {
namespace {

// On the monotonic clock, so that setting the machine's time changes nothing.
gpr_timespec After(absl::Duration time) {
  if (time <= absl::ZeroDuration()) return gpr_inf_past(GPR_CLOCK_MONOTONIC);
  if (time == absl::InfiniteDuration()) {
    return gpr_inf_future(GPR_CLOCK_MONOTONIC);
  }
  return gpr_time_add(
      gpr_now(GPR_CLOCK_MONOTONIC),
      gpr_time_from_micros(absl::ToInt64Microseconds(time), GPR_TIMESPAN));
}

}  // namespace

std::shared_ptr<PolledCall> PolledCall::Create(
    const std::shared_ptr<grpc::Channel>& channel, const Options& options) {
  std::shared_ptr<PolledCall> call(new PolledCall, Free);
  grpc::ClientContext& context = call->context_;
  context.set_deadline(After(options.timeout));
  context.set_wait_for_ready(options.wait_for_ready);
  if (!options.token.empty()) {
    context.AddMetadata(kAuthorizationKey, "Bearer " + options.token);
  }
  // The headers leave with the first request, so StartCall() only notes them.
  context.set_initial_metadata_corked(true);
  call->stream_ = grpc::GenericStub(channel).PrepareCall(&context, options.path,
                                                         &call->queue_);
  call->stream_->StartCall(nullptr);
  return call;
}

void PolledCall::Free(PolledCall* call) {
  const auto try_to_free = [call](absl::Time until) {
    while (call->is_busy()) {
      if (!call->Poll(until)) return false;
    }
    delete call;
    return true;
  };
  if (!call->has_ended_) call->Cancel();
  if (try_to_free(absl::Now() + absl::Milliseconds(50))) return;
  // A write to a full socket outlasts its call, until the connection closes.
  try {
    std::thread(try_to_free, absl::InfiniteFuture()).detach();
  } catch (const std::system_error&) {
    try_to_free(absl::InfiniteFuture());
  }
}

bool PolledCall::Poll(absl::Time until) {
  void* tag = nullptr;
  bool ok = false;
  if (queue_.AsyncNext(&tag, &ok, After(until - absl::Now())) !=
      grpc::CompletionQueue::GOT_EVENT) {
    return false;
  }
  *static_cast<bool*>(tag) = false;
  if (tag == &writing_) {
    can_write_ &= ok;
  } else if (tag == &finishing_) {
    has_ended_ = true;
  } else if (ok) {
    response_ = TakeBytes(arriving_);
  } else {
    can_write_ = false;
    finishing_ = true;
    stream_->Finish(&status_, &finishing_);
  }
  return true;
}

void PolledCall::Wait(absl::Time until) {
  while (!wants_request() && !has_response() && !has_ended_) {
    if (!Poll(until)) return;
  }
  // Neither direction may keep the other waiting.
  while ((writing_ || (reading_ && wants_request())) &&
         Poll(absl::InfinitePast())) {
  }
}

void PolledCall::Read() {
  reading_ = true;
  stream_->Read(&arriving_, &reading_);
}

void PolledCall::Send(const grpc::ByteBuffer& request, bool is_last) {
  writing_ = true;
  can_write_ = !is_last;
  grpc::WriteOptions options;
  if (is_last) options.set_last_message();
  stream_->Write(request, options, &writing_);
  if (!std::exchange(has_begun_, true)) Read();
}

void PolledCall::EndRequests() {
  writing_ = true;
  can_write_ = false;
  stream_->WritesDone(&writing_);
  if (!std::exchange(has_begun_, true)) Read();
}

ScatteredBytes PolledCall::TakeResponse() {
  Read();
  return *std::exchange(response_, std::nullopt);
}

int64_t PolledCall::TakeRows(CopyChunk& copy, int64_t first_row,
                             int64_t row_bytes, MutableByteSpan out,
                             absl::Time until) {
  int64_t done = 0;
  while (has_response()) {
    const int64_t size = copy(*response_, first_row + done / row_bytes,
                              row_bytes, out.subspan(done));
    if (size == 0) break;
    done += size;
    TakeResponse();
    if (wants_request() || absl::Now() >= until) break;
    Wait(until);
  }
  return done;
}

std::string PolledCall::Trailer(const char* key) const {
  const auto& trailers = context_.GetServerTrailingMetadata();
  const auto found = trailers.find(key);
  if (found == trailers.end()) return "";
  return {found->second.data(), found->second.size()};
}

}  // namespace posenc
