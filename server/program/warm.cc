#include "server/program/warm.h"

#include <memory>
#include <utility>
#include <vector>

#include "core/base/text.h"
#include "core/io/file.h"
#include "core/jobs/table_job.h"
#include "core/json/from_json.h"
#include "core/json/parse.h"
#include "core/tensor/tensor_info.h"
#include "google/protobuf/io/zero_copy_stream_impl_lite.h"

namespace posenc {
namespace {

// Takes a GetTable call as far as its header, and adds its size to `bytes`.
absl::StatusOr<std::unique_ptr<Job>> Open(const nlohmann::json& table,
                                          TableCache& cache, int64_t& bytes) {
  v1::GetTableRequest request;
  POSENC_RETURN_IF_ERROR(FromJson(table.dump(), request));
  const std::string serialised = request.SerializeAsString();
  google::protobuf::io::ArrayInputStream input(serialised.data(),
                                               serialised.size());
  std::unique_ptr<Job> job = NewGetTableJob(cache);
  POSENC_RETURN_IF_ERROR(job->OnRequest(input));
  POSENC_ASSIGN_OR_RETURN(const Frame header, job->NextResponse());
  v1::GetTableResponse response;
  if (!response.ParseFromString(header.head)) {
    return absl::InternalError("GetTable began with no header");
  }
  bytes += *ByteSize(response.header().tensor());
  return job;
}

}  // namespace

absl::StatusOr<int> WarmTables(const std::string& path, TableCache& cache) {
  POSENC_ASSIGN_OR_RETURN(const std::string text,
                          ReadWholeFile(path, kMaxJsonBytes));
  POSENC_ASSIGN_OR_RETURN(nlohmann::json tables, ParseJson(text));
  if (!tables.is_array()) tables = nlohmann::json::array({tables});

  std::vector<std::unique_ptr<Job>> jobs;
  int64_t bytes = 0;
  for (const nlohmann::json& table : tables) {
    absl::StatusOr<std::unique_ptr<Job>> job = Open(table, cache, bytes);
    POSENC_RETURN_IF_ERROR(WithPrefix(
        absl::StrCat("table ", jobs.size() + 1, ": "), job.status()));
    jobs.push_back(*std::move(job));
  }
  if (cache.AccessFor(bytes) == Access::kScan) {
    return InvalidArgument("the tables take ", FormatBytes(bytes),
                           ", and the cache holds ",
                           FormatBytes(cache.Info().capacity_bytes()),
                           "; list fewer, or raise --cache-size");
  }
  for (const std::unique_ptr<Job>& job : jobs) {
    while (job->state() != Job::State::kDone) {
      POSENC_RETURN_IF_ERROR(job->NextResponse().status());
    }
  }
  return jobs.size();
}

}  // namespace posenc
