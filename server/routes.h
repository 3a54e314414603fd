// Which job answers which call.

#ifndef POSENC_SERVER_ROUTES_H_
#define POSENC_SERVER_ROUTES_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/encodings/cache/table_cache.h"
#include "core/engine/job.h"
#include "core/store/store.h"
#include "server/security/access.h"

namespace posenc {

// What a call sends, which decides the memory that is set aside for it.
enum class CallKind {
  kUpload,    // A stream of requests, or long work.
  kDownload,  // One request, and a stream of responses.
  kSmall,     // One request, one quick step and one response.
};

struct Route {
  std::string method;  // Such as "GetTable".
  std::function<std::unique_ptr<Job>()> new_job;
  CallKind kind = CallKind::kUpload;
  Right right = Right::kRead;
};

struct ServiceRoutes {
  std::string service;  // Such as "posenc.v1.EncodingService".
  std::vector<Route> routes;
};

// Every call of every service. `cache` and `store` must outlive the routes and
// their jobs.
std::vector<ServiceRoutes> AllRoutes(TableCache& cache, Store& store);

}  // namespace posenc

#endif  // POSENC_SERVER_ROUTES_H_
