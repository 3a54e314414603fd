#ifndef POSENC_SERVER_CALL_RECORD_H_
#define POSENC_SERVER_CALL_RECORD_H_

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "server/metrics.h"

namespace posenc {

// Records one call in the log and the metrics. Not thread-safe.
class CallRecord {
 public:
  // The caller's own `request_id` is kept if it has at most 64 letters, digits,
  // dots, dashes and underscores. Otherwise a random one is used.
  CallRecord(Metrics& metrics, const Metrics::PerMethod& method,
             std::string peer, std::optional<absl::string_view> request_id);

  const std::string& peer() const { return peer_; }
  const std::string& request_id() const { return request_id_; }

  void CountSent(int64_t bytes);
  void CountReceived(int64_t bytes);
  void CountRefusal(Refusal reason);

  void End(const absl::Status& status) const;

 private:
  Metrics& metrics_;
  const Metrics::PerMethod& method_;
  std::string peer_;
  std::string request_id_;
  std::chrono::steady_clock::time_point start_;
  int64_t sent_bytes_ = 0;
  int64_t received_bytes_ = 0;
  bool overloaded_ = false;
};

}  // namespace posenc

#endif  // POSENC_SERVER_CALL_RECORD_H_
