// What /metrics reports. No label's value comes from a client, so the number of
// series is bounded.

#ifndef POSENC_SERVER_METRICS_H_
#define POSENC_SERVER_METRICS_H_

#include <cstdint>

#include <string>
#include <vector>

#include "absl/status/status.h"
#include "prometheus/counter.h"
#include "prometheus/histogram.h"
#include "prometheus/registry.h"

namespace posenc {

// Why the server rejected or cut off a call.
enum class Refusal {
  kUnauthenticated,
  kPermissionDenied,
  kQueueFull,
  kQueueTimeout,
  kTooLarge,
  kStalled,
};

// Thread-safe.
class Metrics {
 public:
  // The series of one method.
  struct PerMethod {
    void CountCall(absl::StatusCode code, double seconds) const;

    std::string name;
    std::vector<prometheus::Counter*> calls_by_code;
    prometheus::Histogram& durations;
    prometheus::Counter& sent_bytes;
    prometheus::Counter& received_bytes;
  };

  // Values that other classes keep, and that are read at each scrape.
  struct Readings {
    int64_t cache_hits = 0;
    int64_t cache_misses = 0;
    int64_t cache_bytes = 0;
    int64_t cache_limit_bytes = 0;
    int64_t open_streams = 0;
    int64_t queued_calls = 0;
    int64_t stream_bytes = 0;
    int64_t stream_limit_bytes = 0;
  };

  Metrics();

  // It is valid as long as this object is.
  PerMethod AddMethod(const std::string& name);

  void CountRefusal(Refusal reason);

  // One request to the object store, with the SDK's retries.
  void CountStoreRequest(const char* operation, absl::StatusCode code,
                         double seconds);

  // In Prometheus' text format.
  std::string Render(const Readings& readings) const;

 private:
  prometheus::Registry registry_;
  std::vector<prometheus::Counter*> refusals_;
};

}  // namespace posenc

#endif  // POSENC_SERVER_METRICS_H_
