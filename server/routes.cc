#include "server/routes.h"

#include <utility>

#include "core/engine/calls/describe.h"
#include "core/engine/calls/diagnose.h"
#include "core/engine/calls/embed.h"
#include "core/engine/calls/encode.h"
#include "core/engine/calls/plot.h"
#include "core/engine/calls/build_positions.h"
#include "core/engine/calls/store.h"
#include "core/engine/calls/get_table.h"
#include "core/models/resolve.h"

namespace posenc {
namespace {

// The route of a call that is just `function(bound..., request)`.
template <typename Request, typename Function, typename... Bound>
Route Unary(std::string method, Function function, Bound&... bound) {
  const auto answer = [function, &bound...](const Request& request) {
    return function(bound..., request);
  };
  using Response = typename decltype(answer(Request()))::value_type;
  return {std::move(method),
          [answer] {
            return std::make_unique<UnaryJob<Request, Response>>(answer);
          },
          CallKind::kSmall};
}

Route Writing(Route route) {
  route.right = Right::kWrite;
  return route;
}

}  // namespace

std::vector<ServiceRoutes> AllRoutes(TableCache& cache, Store& store) {
  return {
      {"posenc.v1.EncodingService",
       {
           {"GetTable", [&cache] { return NewGetTableJob(cache); },
            CallKind::kDownload},
           {"GetRows", [&cache] { return NewGetRowsJob(cache); },
            CallKind::kSmall},
           {"Encode", [&cache] { return NewEncodeJob(cache); }},
           {"Embed", [&cache] { return NewEmbedJob(cache); }},
           Unary<v1::DescribeRequest>("Describe", Describe, cache),
           Unary<v1::ResolveModelRequest>("ResolveModel", ResolveModel),
           {"BuildPositions", NewBuildPositionsJob},
       }},
      {"posenc.v1.StoreService",
       {
           Writing({"CreateTable",
                    [&] { return NewCreateTableJob(store, cache); }}),
           Writing({"PublishTable",
                    [&store] { return NewPublishTableJob(store); }}),
           Writing(
               {"ResizeTable", [&store] { return NewResizeTableJob(store); }}),
           Unary<v1::GetVersionRequest>("GetVersion", GetVersion, store),
           Unary<v1::ListVersionsRequest>("ListVersions", ListVersions, store),
           Writing(Unary<v1::DeleteVersionRequest>("DeleteVersion",
                                                   DeleteVersion, store)),
       }},
      {"posenc.v1.InspectService",
       {
           {"Diagnose", [&cache] { return NewDiagnoseJob(cache); }},
           {"Plot", [&cache] { return NewPlotJob(cache); }},
       }},
  };
}

}  // namespace posenc
