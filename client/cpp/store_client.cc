#include "client/cpp/store_client.h"

#include <utility>

#include "absl/random/random.h"
#include "client/cpp/retry.h"
#include "client/cpp/send_whole.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

using client_internal::CallUnary;

void EnsureRequestId(v1::NewVersion& target) {
  if (!target.request_id().empty()) return;
  absl::BitGen random;
  target.set_request_id(absl::StrCat(
      absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16),
      absl::Hex(absl::Uniform<uint64_t>(random), absl::kZeroPad16)));
}

template <typename Response>
absl::StatusOr<v1::TableVersion> VersionOf(absl::StatusOr<Response> response) {
  if (!response.ok()) return response.status();
  return response->version();
}

}  // namespace

absl::StatusOr<v1::TableVersion> StoreClient::Publish(
    v1::NewVersion target, absl::Span<const TensorToPublish> tensors) const {
  EnsureRequestId(target);
  v1::PublishTableRequest opening;
  v1::PublishTableHeader& header = *opening.mutable_header();
  *header.mutable_target() = std::move(target);
  for (const auto& [role, source] : tensors) {
    absl::Span<const int64_t> shape = source->info().shape();
    while (shape.size() > 2 && shape.front() == 1) shape.remove_prefix(1);
    v1::RoleTensor& tensor = *header.add_tensors();
    tensor.set_role(role);
    *tensor.mutable_info() = MakeTensorInfo(source->info().dtype(), shape);
  }

  const auto send = [&](client_internal::Write write) {
    for (int i = 0; i < header.tensors_size(); ++i) {
      // The server refuses such a header.
      const v1::TensorInfo& info = header.tensors(i).info();
      if (info.shape_size() != 2 ||
          ByteSize(info).value_or(0) > kMaxStoredBytes) {
        break;
      }
      v1::PublishTableRequest request;
      request.set_role(tensors[i].role);
      POSENC_RETURN_IF_ERROR(client_internal::SendWhole(
          *tensors[i].source, std::move(request), write));
    }
    return absl::OkStatus();
  };
  v1::PublishTableResponse response;
  POSENC_RETURN_IF_ERROR(client_internal::Upload(
      endpoint_, "/posenc.v1.StoreService/PublishTable", opening, send,
      [&](const ScatteredBytes& bytes) {
        return client_internal::ParseResponse(bytes, response);
      }));
  return response.version();
}

absl::StatusOr<v1::TableVersion> StoreClient::Create(
    v1::CreateTableRequest request) const {
  EnsureRequestId(*request.mutable_target());
  return VersionOf(CallUnary<v1::CreateTableResponse>(
      endpoint_, "/posenc.v1.StoreService/CreateTable", request));
}

absl::StatusOr<v1::TableVersion> StoreClient::Resize(
    v1::ResizeTableRequest request) const {
  EnsureRequestId(*request.mutable_target());
  return VersionOf(CallUnary<v1::ResizeTableResponse>(
      endpoint_, "/posenc.v1.StoreService/ResizeTable", request));
}

absl::StatusOr<v1::TableVersion> StoreClient::Get(const std::string& name,
                                                  int64_t version) const {
  v1::GetVersionRequest request;
  request.set_name(name);
  request.set_version(version);
  return VersionOf(CallUnary<v1::GetVersionResponse>(
      endpoint_, "/posenc.v1.StoreService/GetVersion", request));
}

absl::StatusOr<std::vector<v1::TableVersion>> StoreClient::List(
    const std::string& name) const {
  v1::ListVersionsRequest request;
  request.set_name(name);
  std::vector<v1::TableVersion> versions;
  do {
    POSENC_ASSIGN_OR_RETURN(
        const v1::ListVersionsResponse page,
        CallUnary<v1::ListVersionsResponse>(
            endpoint_, "/posenc.v1.StoreService/ListVersions", request));
    versions.insert(versions.end(), page.versions().begin(),
                    page.versions().end());
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
  return versions;
}

absl::Status StoreClient::Delete(const std::string& name,
                                 int64_t version) const {
  v1::DeleteVersionRequest request;
  request.set_name(name);
  request.set_version(version);
  return CallUnary<v1::DeleteVersionResponse>(
             endpoint_, "/posenc.v1.StoreService/DeleteVersion", request)
      .status();
}

}  // namespace posenc
