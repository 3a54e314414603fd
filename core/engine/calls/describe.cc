// The call Describe.

#include <memory>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/version.h"
#include "core/engine/calls/calls.h"
#include "core/engine/engine.h"
#include "core/numerics/simd/dispatch.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

absl::StatusOr<v1::EncodingDescription> DescribeEncoding(
    TableCache& cache, const v1::DescribeRequest& request) {
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec,
                          CheckedSpec::Create(request.spec(), cache.store()));
  POSENC_ASSIGN_OR_RETURN(const v1::Dtype dtype,
                          spec.ChooseDtype(request.dtype()));
  POSENC_ASSIGN_OR_RETURN(const std::shared_ptr<const Encoding> plan,
                          cache.GetPlan(spec));
  const Signature& signature = spec.signature();

  v1::EncodingDescription description;
  *description.mutable_spec() = spec.normalized();
  description.set_fingerprint(spec.fingerprint());
  description.set_summary(spec.Summary());
  *description.mutable_row() = MakeTensorInfo(dtype, signature.row_shape);
  description.set_bytes_per_row(*ByteSize(description.row()));
  description.set_axes(signature.domain.axes);
  if (signature.domain.length) description.set_length(*signature.domain.length);
  plan->Describe(description);
  return description;
}

v1::ServerInfo DescribeServer(const TableCache& cache) {
  v1::ServerInfo server;
  server.set_version(absl::StrCat(Version()));
  server.set_simd_target(ActiveSimdTarget());
  v1::Limits& limits = *server.mutable_limits();
  limits.set_max_width(kMaxWidth);
  limits.set_max_response_bytes(kMaxResponseBytes);
  limits.set_max_message_bytes(kMaxMessageBytes);
  limits.set_max_get_rows_values(kMaxGetRowsValues);
  limits.set_max_stored_bytes(kMaxStoredBytes);
  *server.mutable_cache() = cache.Info();
  return server;
}

absl::StatusOr<v1::DescribeResponse> Describe(
    TableCache& cache, const v1::DescribeRequest& request) {
  v1::DescribeResponse response;
  if (request.has_spec()) {
    POSENC_ASSIGN_OR_RETURN(*response.mutable_encoding(),
                            DescribeEncoding(cache, request));
  }
  *response.mutable_server() = DescribeServer(cache);
  return response;
}

}  // namespace

std::unique_ptr<Job> NewDescribeJob(TableCache& cache, Store& /*store*/) {
  return NewUnaryJob<v1::DescribeRequest>(
      [&cache](const auto& request) { return Describe(cache, request); });
}

v1::ServerInfo Engine::Info() const { return DescribeServer(*cache_); }

}  // namespace posenc
