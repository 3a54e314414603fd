// The C++ client of posenc. It hides chunks, checks every checksum, and resumes
// a broken stream from the last good row.
//
//   POSENC_ASSIGN_OR_RETURN(Client client, Client::Connect("localhost:50051"));
//   POSENC_ASSIGN_OR_RETURN(Tensor table,
//                           client.GetTable(Sinusoidal(512), Range(4096)));
//   absl::Span<const float> values = table.values<float>();
//
// A result goes to a TensorSink: a BufferSink fills memory of yours, a Tensor
// has its own, and a sink that you write is handed one chunk at a time, in
// order and on the calling thread. Each byte reaches a sink once, after its
// checksum is verified. An error from a sink or a source cancels the call.

#ifndef POSENC_CLIENT_CPP_CLIENT_H_
#define POSENC_CLIENT_CPP_CLIENT_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <variant>

#include "absl/status/statusor.h"
#include "client/cpp/options.h"
#include "client/cpp/requests.h"
#include "core/base/status.h"
#include "core/tensor/stream.h"
#include "core/tensor/tensor.h"
#include "core/tensor/tensor_info.h"
#include "grpcpp/channel.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// A position for each token: [batch, seq] of them in row-major order, or
// [seq, batch] if that is the order of the embeddings' axes. Heads share them.
struct TokenPositions {
  v1::Positions positions;
};

// See EncodeHeader in the schema for each of these.
struct EncodeOptions {
  v1::EncodeMode mode = v1::ENCODE_MODE_UNSPECIFIED;
  double scale = 1;
  std::optional<int> seq_axis;
  bool inverse = false;

  // By default every sequence is at 0, 1, 2, ... Lists may be of any length.
  std::variant<std::monostate, v1::Positions, v1::SequenceStarts,
               TokenPositions>
      placement;
};

// Token ids, [seq] or [batch, seq], and what may go beside them in that shape.
struct TokenInput {
  TensorSource* ids;
  TensorSource* mask = nullptr;
  TensorSource* types = nullptr;
};

// Every call blocks, and any number of threads may make them at once. Copies
// share one channel. An error has the server's code and message.
class Client {
 public:
  // `address` is HOST:PORT, unix:PATH or any other gRPC target. Calls are
  // spread over all the replicas that it resolves to. The first call connects.
  static absl::StatusOr<Client> Connect(const std::string& address,
                                        ClientOptions options = {});

  // Uses a channel of your own, so `options.tls` does nothing. Errors call the
  // server `name`.
  Client(std::shared_ptr<grpc::Channel> channel, std::string name,
         ClientOptions options = {});

  // For InProcessClient(), or to copy another client's endpoint().
  explicit Client(Endpoint endpoint) : endpoint_(std::move(endpoint)) {}

  // Streams a table into `sink`. A list of positions may be of any length.
  absl::StatusOr<v1::ResultHeader> GetTable(const v1::EncodingSpec& spec,
                                            const v1::Positions& positions,
                                            v1::Dtype dtype,
                                            TensorSink& sink) const;

  // The same, into memory.
  absl::StatusOr<Tensor> GetTable(
      const v1::EncodingSpec& spec, const v1::Positions& positions,
      v1::Dtype dtype = v1::DTYPE_UNSPECIFIED) const;

  // A small table in one round trip.
  absl::StatusOr<Tensor> GetRows(const v1::EncodingSpec& spec,
                                 const v1::Positions& positions,
                                 v1::Dtype dtype = v1::DTYPE_UNSPECIFIED) const;

  // Streams `embeddings` to the server, and the result into `sink`. The source
  // is read on another thread, and read again from where a stream broke.
  absl::StatusOr<v1::ResultHeader> Encode(TensorSource& embeddings,
                                          const v1::EncodingSpec& spec,
                                          const EncodeOptions& options,
                                          TensorSink& sink) const;

  // Streams the vectors of tokens into `sink`. The three tensors of `header`
  // are declared from `input`, which is read as in Encode().
  absl::StatusOr<v1::EmbeddingsHeader> Embed(v1::EmbedHeader header,
                                             const TokenInput& input,
                                             TensorSink& sink) const;

  // Streams position ids into `sink`. Pass a `mask`, which is read as in
  // Encode(), or else a header with another source.
  absl::StatusOr<v1::PositionIdsHeader> BuildPositions(
      v1::BuildPositionsHeader header, TensorSource* mask,
      TensorSink& sink) const;

  // What `spec` means, and who answered. Without one, just the latter.
  absl::StatusOr<v1::DescribeResponse> Describe(
      const std::optional<v1::EncodingSpec>& spec = std::nullopt,
      v1::Dtype dtype = v1::DTYPE_UNSPECIFIED) const;

  // The spec of the model whose config.json has these bytes.
  absl::StatusOr<v1::ResolveModelResponse> ResolveModel(
      std::string config_json, std::string layer_type = "") const;

  // The same, with every option of the request.
  absl::StatusOr<v1::ResolveModelResponse> ResolveModelWith(
      const v1::ResolveModelRequest& request) const;

  // Whether two configs give the same encoding.
  absl::StatusOr<v1::CompareModelsResponse> CompareModels(
      const v1::CompareModelsRequest& request) const;

  // What must change in a model's files for a longer context or another image
  // size.
  absl::StatusOr<v1::PlanExtensionResponse> PlanExtension(
      const v1::PlanExtensionRequest& request) const;

  // The catalog of models.
  absl::StatusOr<v1::ListModelsResponse> ListModels() const;

  const Endpoint& endpoint() const { return endpoint_; }

 private:
  Endpoint endpoint_;
};

}  // namespace posenc

#endif  // POSENC_CLIENT_CPP_CLIENT_H_
