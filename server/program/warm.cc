#include "server/program/warm.h"

#include <memory>

#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/engine/calls/get_table.h"
#include "core/formats/json/from_json.h"
#include "core/formats/json/parse.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// Takes a GetTable call as far as its header, and adds its size to `bytes`.
absl::StatusOr<std::unique_ptr<Job>> Open(const nlohmann::json& table,
                                          TableCache& cache, int64_t& bytes) {
  v1::GetTableRequest request;
  POSENC_RETURN_IF_ERROR(FromJson(table.dump(), request));
  std::unique_ptr<Job> job = NewGetTableJob(cache);
  POSENC_RETURN_IF_ERROR(
      job->OnRequest(ScatteredBytes::Of(request.SerializeAsString())));
  POSENC_ASSIGN_OR_RETURN(const Frame header, job->NextResponse());
  v1::GetTableResponse response;
  if (!response.ParseFromString(header.head)) {
    return absl::InternalError("GetTable began with no header");
  }
  bytes += *ByteSize(response.header().tensor()) + job->memory_bytes();
  return job;
}

}  // namespace

absl::StatusOr<int> WarmTables(const std::string& path, TableCache& cache,
                               absl::FunctionRef<bool()> is_stopping) {
  POSENC_ASSIGN_OR_RETURN(const std::string text,
                          ReadWholeFile(path, kMaxJsonBytes));
  POSENC_ASSIGN_OR_RETURN(nlohmann::json tables, ParseJson(text));
  if (!tables.is_array()) tables = nlohmann::json::array({tables});

  // One job at a time, because each holds its plan.
  int64_t bytes = 0;
  for (size_t i = 0; i < tables.size() && !is_stopping(); ++i) {
    POSENC_RETURN_IF_ERROR(WithPrefix(absl::StrCat("table ", i + 1, ": "),
                                      Open(tables[i], cache, bytes).status()));
  }
  if (cache.AccessFor(bytes) == Access::kScan) {
    return InvalidArgument("the tables take ", FormatBytes(bytes),
                           ", and the cache holds ",
                           FormatBytes(cache.Info().capacity_bytes()),
                           "; list fewer, or raise --cache-size");
  }
  for (size_t i = 0; i < tables.size() && !is_stopping(); ++i) {
    POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<Job> job,
                            Open(tables[i], cache, bytes));
    while (job->state() != Job::State::kDone && !is_stopping()) {
      POSENC_RETURN_IF_ERROR(job->NextResponse().status());
    }
  }
  return tables.size();
}

}  // namespace posenc
