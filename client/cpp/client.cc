// The calls with one request and one response.

#include "client/cpp/client.h"

#include <utility>

#include "client/cpp/channel.h"
#include "client/cpp/raw_streams.h"
#include "client/cpp/retry.h"
#include "core/tensor/chunk.h"

namespace posenc {
namespace {

using client_internal::Attempt;
using client_internal::CallUnary;

Endpoint GrpcEndpoint(std::shared_ptr<grpc::Channel> channel, std::string name,
                      ClientOptions options,
                      client_internal::ChannelFactory new_channel) {
  options.token = client_internal::TokenOf(options);
  auto transport = client_internal::NewGrpcTransport(channel, *options.token,
                                                     std::move(new_channel));
  return {std::move(channel), std::move(name), std::move(options),
          std::move(transport)};
}

}  // namespace

absl::StatusOr<Client> Client::Connect(const std::string& address,
                                       ClientOptions options) {
  POSENC_ASSIGN_OR_RETURN(const client_internal::ChannelFactory new_channel,
                          client_internal::ChannelsTo(address, options.tls));
  return Client(
      GrpcEndpoint(new_channel(), address, std::move(options), new_channel));
}

Client::Client(std::shared_ptr<grpc::Channel> channel, std::string name,
               ClientOptions options)
    : endpoint_(GrpcEndpoint(std::move(channel), std::move(name),
                             std::move(options), nullptr)) {}

absl::StatusOr<Tensor> Client::GetRows(const v1::EncodingSpec& spec,
                                       const v1::Positions& positions,
                                       v1::Dtype dtype) const {
  v1::GetRowsRequest request;
  *request.mutable_spec() = spec;
  *request.mutable_positions() = positions;
  request.set_dtype(dtype);
  v1::GetRowsResponse response;
  ByteSpan data;
  const absl::Time deadline = client_internal::DeadlineOf(endpoint_);
  POSENC_RETURN_IF_ERROR(client_internal::WithRetries(endpoint_, deadline, [&] {
    Attempt attempt = client_internal::RunUnaryOnce(
        endpoint_, "/posenc.v1.EncodingService/GetRows", deadline, request,
        response);
    data = AsBytes(response.chunk().data());
    return attempt.status.ok() && Checksum(data) != response.chunk().checksum()
               ? Attempt::Damaged("the answer")
               : attempt;
  }));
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
  return CallUnary<v1::DescribeResponse>(
      endpoint_, "/posenc.v1.EncodingService/Describe", request);
}

absl::StatusOr<v1::ResolveModelResponse> Client::ResolveModel(
    std::string config_json, std::string layer_type) const {
  v1::ResolveModelRequest request;
  request.set_config_json(std::move(config_json));
  request.set_layer_type(std::move(layer_type));
  return ResolveModelWith(request);
}

absl::StatusOr<v1::ResolveModelResponse> Client::ResolveModelWith(
    const v1::ResolveModelRequest& request) const {
  return CallUnary<v1::ResolveModelResponse>(
      endpoint_, "/posenc.v1.EncodingService/ResolveModel", request);
}

absl::StatusOr<v1::CompareModelsResponse> Client::CompareModels(
    const v1::CompareModelsRequest& request) const {
  return CallUnary<v1::CompareModelsResponse>(
      endpoint_, "/posenc.v1.EncodingService/CompareModels", request);
}

absl::StatusOr<v1::PlanExtensionResponse> Client::PlanExtension(
    const v1::PlanExtensionRequest& request) const {
  return CallUnary<v1::PlanExtensionResponse>(
      endpoint_, "/posenc.v1.EncodingService/PlanExtension", request);
}

absl::StatusOr<v1::ListModelsResponse> Client::ListModels() const {
  return CallUnary<v1::ListModelsResponse>(
      endpoint_, "/posenc.v1.EncodingService/ListModels",
      v1::ListModelsRequest());
}

}  // namespace posenc
