#include "client/cpp/store_client.h"

#include <algorithm>
#include <utility>

#include "absl/random/random.h"
#include "client/cpp/receiver.h"
#include "client/cpp/retry.h"
#include "core/base/limits.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "posenc/v1/store_service.grpc.pb.h"

namespace posenc {
namespace {

using client_internal::Attempt;
using client_internal::CallUnary;
using StoreStub = v1::StoreService::Stub;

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

// Fails only if a source does. A failed write means that the call is over, and
// its status says why.
absl::Status SendRows(absl::Span<const TensorToPublish> tensors,
                      const v1::PublishTableHeader& header,
                      grpc::ClientWriter<v1::PublishTableRequest>& stream,
                      bool& made_progress) {
  v1::PublishTableRequest request;
  for (int i = 0; i < header.tensors_size(); ++i) {
    const v1::TensorInfo& info = header.tensors(i).info();
    // The server refuses such a header.
    if (info.shape_size() != 2 || ByteSize(info).value_or(0) == 0 ||
        info.shape(1) > kMaxWidth || *ByteSize(info) > kMaxStoredBytes) {
      break;
    }
    const int64_t rows = info.shape(0);
    const int64_t row_bytes = info.shape(1) * DtypeSize(info.dtype());
    request.set_role(tensors[i].role);
    for (int64_t row = 0; row < rows; row += RowsPerChunk(row_bytes)) {
      POSENC_RETURN_IF_ERROR(client_internal::ReadChunk(
          *tensors[i].source, row_bytes, row,
          std::min(RowsPerChunk(row_bytes), rows - row),
          *request.mutable_chunk()));
      if (!stream.Write(request)) return absl::OkStatus();
      made_progress = true;
    }
  }
  return absl::OkStatus();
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

  // Each attempt starts from the first row, so only a few count as progress.
  int renewals_left = 3;
  v1::PublishTableResponse response;
  const auto attempt = [&](grpc::ClientContext& context) {
    StoreStub stub(client_internal::ChannelOf(endpoint_));
    const auto stream = stub.PublishTable(&context, &response);
    bool made_progress = false;
    const absl::Status sent =
        stream->Write(opening)
            ? SendRows(tensors, header, *stream, made_progress)
            : absl::OkStatus();
    if (sent.ok()) {
      stream->WritesDone();
    } else {
      context.TryCancel();
    }
    Attempt result = Attempt::From(stream->Finish());
    result.made_progress = made_progress && renewals_left-- > 0;
    return sent.ok() ? result : Attempt{.status = sent};
  };
  POSENC_RETURN_IF_ERROR(client_internal::WithRetries(
      endpoint_, client_internal::DeadlineOf(endpoint_), attempt));
  return response.version();
}

absl::StatusOr<v1::TableVersion> StoreClient::Create(
    v1::CreateTableRequest request) const {
  EnsureRequestId(*request.mutable_target());
  return VersionOf(CallUnary(endpoint_, &StoreStub::CreateTable, request));
}

absl::StatusOr<v1::TableVersion> StoreClient::Resize(
    v1::ResizeTableRequest request) const {
  EnsureRequestId(*request.mutable_target());
  return VersionOf(CallUnary(endpoint_, &StoreStub::ResizeTable, request));
}

absl::StatusOr<v1::TableVersion> StoreClient::Get(const std::string& name,
                                                  int64_t version) const {
  v1::GetVersionRequest request;
  request.set_name(name);
  request.set_version(version);
  return VersionOf(CallUnary(endpoint_, &StoreStub::GetVersion, request));
}

absl::StatusOr<std::vector<v1::TableVersion>> StoreClient::List(
    const std::string& name) const {
  v1::ListVersionsRequest request;
  request.set_name(name);
  std::vector<v1::TableVersion> versions;
  do {
    POSENC_ASSIGN_OR_RETURN(
        const v1::ListVersionsResponse page,
        CallUnary(endpoint_, &StoreStub::ListVersions, request));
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
  return CallUnary(endpoint_, &StoreStub::DeleteVersion, request).status();
}

}  // namespace posenc
