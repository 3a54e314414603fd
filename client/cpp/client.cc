// The calls with one request and one response.

#include "client/cpp/client.h"

#include <utility>

#include "client/cpp/channel.h"
#include "client/cpp/retry.h"
#include "core/tensor/chunk.h"
#include "posenc/v1/encoding_service.grpc.pb.h"

namespace posenc {
namespace {

using client_internal::CallUnary;
using Stub = v1::EncodingService::Stub;

}  // namespace

// Keeps the generated service out of client.h.
struct Client::UnaryCalls {
  explicit UnaryCalls(const std::shared_ptr<grpc::Channel>& channel)
      : stub(channel) {}

  Stub stub;
};

absl::StatusOr<Client> Client::Connect(const std::string& address,
                                       ClientOptions options) {
  POSENC_ASSIGN_OR_RETURN(std::shared_ptr<grpc::Channel> channel,
                          client_internal::OpenChannel(address, options.tls));
  return Client(std::move(channel), address, std::move(options));
}

Client::Client(std::shared_ptr<grpc::Channel> channel, std::string name,
               ClientOptions options)
    : endpoint_{std::move(channel), std::move(name), std::move(options)},
      unary_(std::make_shared<UnaryCalls>(endpoint_.channel)) {
  endpoint_.options.token = client_internal::TokenOf(endpoint_.options);
}

absl::StatusOr<Tensor> Client::GetRows(const v1::EncodingSpec& spec,
                                       const v1::Positions& positions,
                                       v1::Dtype dtype) const {
  v1::GetRowsRequest request;
  *request.mutable_spec() = spec;
  *request.mutable_positions() = positions;
  request.set_dtype(dtype);
  v1::GetRowsResponse response;
  ByteSpan data;
  const auto attempt = [&](grpc::ClientContext& context) {
    const client_internal::Attempt result = client_internal::AttemptUnary(
        endpoint_, unary_->stub, &Stub::GetRows, context, request, response);
    data = AsBytes(response.chunk().data());
    return result.status.ok() && Checksum(data) != response.chunk().checksum()
               ? client_internal::Attempt::Damaged("the answer")
               : result;
  };
  POSENC_RETURN_IF_ERROR(client_internal::WithRetries(
      endpoint_, client_internal::DeadlineOf(endpoint_), attempt));
  POSENC_ASSIGN_OR_RETURN(
      BufferSource rows,
      BufferSource::Create(response.header().tensor(), data));
  return Tensor::ReadFrom(rows);
}

absl::StatusOr<v1::DescribeResponse> Client::Describe(
    const std::optional<v1::EncodingSpec>& spec, v1::Dtype dtype) const {
  v1::DescribeRequest request;
  if (spec.has_value()) *request.mutable_spec() = *spec;
  request.set_dtype(dtype);
  return CallUnary(endpoint_, unary_->stub, &Stub::Describe, request);
}

absl::StatusOr<v1::ResolveModelResponse> Client::ResolveModel(
    std::string config_json, std::string layer_type) const {
  v1::ResolveModelRequest request;
  request.set_config_json(std::move(config_json));
  request.set_layer_type(std::move(layer_type));
  return CallUnary(endpoint_, unary_->stub, &Stub::ResolveModel, request);
}

}  // namespace posenc
