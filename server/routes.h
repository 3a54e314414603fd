// Which job answers which call.

#ifndef POSENC_SERVER_ROUTES_H_
#define POSENC_SERVER_ROUTES_H_

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/cache/table_cache.h"
#include "core/jobs/job.h"
#include "core/store/store.h"

namespace posenc {

struct Route {
  std::string method;  // Such as "GetTable".
  std::function<std::unique_ptr<Job>()> new_job;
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
