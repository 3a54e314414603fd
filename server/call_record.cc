#include "server/call_record.h"

#include <utility>

#include "absl/algorithm/container.h"
#include "absl/random/random.h"
#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "core/base/text.h"
#include "server/log.h"

namespace posenc {
namespace {

std::string RequestIdOrRandom(absl::string_view given) {
  constexpr size_t kMaxLength = 64;
  const auto is_plain = [](char c) {
    return absl::ascii_isalnum(c) || c == '-' || c == '_' || c == '.';
  };
  if (!given.empty() && given.size() <= kMaxLength &&
      absl::c_all_of(given, is_plain)) {
    return absl::StrCat(given);
  }
  thread_local absl::InsecureBitGen random;
  return absl::StrCat(
      absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16));
}

}  // namespace

CallRecord::CallRecord(Metrics& metrics, const Metrics::PerMethod& method,
                       std::string peer,
                       std::optional<absl::string_view> request_id)
    : metrics_(metrics),
      method_(method),
      peer_(std::move(peer)),
      request_id_(RequestIdOrRandom(request_id.value_or(""))),
      start_(std::chrono::steady_clock::now()) {}

void CallRecord::CountSent(int64_t bytes) {
  sent_bytes_ += bytes;
  method_.sent_bytes.Increment(bytes);
}

void CallRecord::CountReceived(int64_t bytes) {
  received_bytes_ += bytes;
  method_.received_bytes.Increment(bytes);
}

void CallRecord::CountRefusal(Refusal reason) {
  overloaded_ =
      reason == Refusal::kQueueFull || reason == Refusal::kQueueTimeout;
  metrics_.CountRefusal(reason);
}

void CallRecord::End(const absl::Status& status) const {
  const double seconds =
      std::chrono::duration<double>(std::chrono::steady_clock::now() - start_)
          .count();
  method_.CountCall(status.code(), seconds);

  // Logging every rejected call would make an overload worse.
  const LogLevel level =
      status.ok() || overloaded_ ? LogLevel::kDebug : LogLevel::kInfo;
  if (!IsLogged(level)) return;
  Log(level,
      absl::StrFormat("[%s] %s from %s: %s sent in %.1f ms: %s", request_id_,
                      method_.name, peer_, FormatBytes(sent_bytes_),
                      seconds * 1000, status.ToString()),
      {{"request_id", request_id_},
       {"method", method_.name},
       {"peer", peer_},
       {"code", absl::StatusCodeToString(status.code())},
       {"seconds", seconds},
       {"sent_bytes", sent_bytes_},
       {"received_bytes", received_bytes_}});
}

}  // namespace posenc
