#include "server/metrics.h"

#include <unistd.h>

#include <ctime>
#include <fstream>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/version.h"
#include "core/numerics/simd/dispatch.h"
#include "prometheus/metric_family.h"
#include "prometheus/text_serializer.h"

namespace posenc {
namespace {

using prometheus::MetricType;

constexpr int kLastStatusCode =
    static_cast<int>(absl::StatusCode::kUnauthenticated);

prometheus::Family<prometheus::Counter>& Counters(
    prometheus::Registry& registry, const char* name, const char* help) {
  return prometheus::BuildCounter().Name(name).Help(help).Register(registry);
}

prometheus::MetricFamily Single(MetricType type, const char* name,
                                const char* help, double value) {
  prometheus::MetricFamily family = {name, help, type, {}};
  prometheus::ClientMetric& metric = family.metric.emplace_back();
  metric.counter.value = metric.gauge.value = value;
  return family;
}

prometheus::Histogram& Durations(prometheus::Registry& registry,
                                 const char* name, const char* help,
                                 const prometheus::Labels& labels) {
  return prometheus::BuildHistogram()
      .Name(name)
      .Help(help)
      .Register(registry)
      .Add(labels, prometheus::Histogram::BucketBoundaries{
                       0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1, 2.5,
                       10, 30, 120});
}

int64_t ResidentBytes() {
  int64_t mapped_pages = 0;
  int64_t resident_pages = 0;
  std::ifstream("/proc/self/statm") >> mapped_pages >> resident_pages;
  return resident_pages * sysconf(_SC_PAGESIZE);
}

}  // namespace

void Metrics::PerMethod::CountCall(absl::StatusCode code,
                                   double seconds) const {
  calls_by_code.at(static_cast<size_t>(code))->Increment();
  durations.Observe(seconds);
}

Metrics::Metrics() {
  auto& refusals = Counters(registry_, "posenc_refusals_total",
                            "Calls that the server refused or cut off.");
  // In the order of Refusal.
  for (const char* reason :
       {"unauthenticated", "permission_denied", "queue_full", "queue_timeout",
        "too_large", "stalled"}) {
    refusals_.push_back(&refusals.Add({{"reason", reason}}));
  }
}

Metrics::PerMethod Metrics::AddMethod(const std::string& name) {
  const prometheus::Labels method = {{"method", name}};
  auto& calls = Counters(registry_, "posenc_calls_total",
                         "Calls that have ended, by their status.");
  // Every series starts at 0, because rate() misses a series' first value.
  std::vector<prometheus::Counter*> calls_by_code;
  for (int number = 0; number <= kLastStatusCode; ++number) {
    const std::string code =
        absl::StatusCodeToString(static_cast<absl::StatusCode>(number));
    calls_by_code.push_back(&calls.Add({{"method", name}, {"code", code}}));
  }
  return {.name = name,
          .calls_by_code = std::move(calls_by_code),
          .durations = Durations(registry_, "posenc_call_duration_seconds",
                                 "From a call's arrival to its end.", method),
          .sent_bytes = Counters(registry_, "posenc_sent_bytes_total",
                                 "Bytes of responses.")
                            .Add(method),
          .received_bytes = Counters(registry_, "posenc_received_bytes_total",
                                     "Bytes of requests.")
                                .Add(method)};
}

void Metrics::CountRefusal(Refusal reason) {
  refusals_.at(static_cast<size_t>(reason))->Increment();
}

void Metrics::CountStoreRequest(const char* operation, absl::StatusCode code,
                                double seconds) {
  Counters(registry_, "posenc_store_requests_total",
           "Requests to the object store that have ended, by their status.")
      .Add({{"operation", operation}, {"code", absl::StatusCodeToString(code)}})
      .Increment();
  Durations(registry_, "posenc_store_request_duration_seconds",
            "From a request's first attempt to its last byte.",
            {{"operation", operation}})
      .Observe(seconds);
}

std::string Metrics::Render(const Readings& readings) const {
  std::vector<prometheus::MetricFamily> families = registry_.Collect();
  const auto counter = [&](const char* name, const char* help, double value) {
    families.push_back(Single(MetricType::Counter, name, help, value));
  };
  const auto gauge = [&](const char* name, const char* help, double value) {
    families.push_back(Single(MetricType::Gauge, name, help, value));
  };
  counter("posenc_cache_hits_total", "Blocks that were in the cache.",
          readings.cache_hits);
  counter("posenc_cache_misses_total", "Blocks that were built.",
          readings.cache_misses);
  gauge("posenc_cache_bytes", "Cached blocks and plans.", readings.cache_bytes);
  gauge("posenc_cache_limit_bytes", "The cache's budget.",
        readings.cache_limit_bytes);
  gauge("posenc_open_streams", "Streams that are running.",
        readings.open_streams);
  gauge("posenc_queued_calls", "Calls that are waiting in a queue.",
        readings.queued_calls);
  gauge("posenc_stream_bytes", "Memory set aside for the running streams.",
        readings.stream_bytes);
  gauge("posenc_stream_limit_bytes", "The streams' budget.",
        readings.stream_limit_bytes);
  gauge("process_resident_memory_bytes", "Resident memory.", ResidentBytes());
  counter("process_cpu_seconds_total", "Processor time, user and system.",
          static_cast<double>(std::clock()) / CLOCKS_PER_SEC);
  gauge("posenc_build_info",
        "Always 1; its labels give the version and the SIMD target.", 1);
  families.back().metric.front().label = {{"simd", ActiveSimdTarget()},
                                          {"version", absl::StrCat(Version())}};
  return prometheus::TextSerializer().Serialize(families);
}

}  // namespace posenc
