// Includes every header that the release installed, and uses the client's API.
// The client's private parts and its framing of messages are only included.
//
// Usage: program ADDRESS SECURE_ADDRESS WRITE_TOKEN

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <iostream>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "client/cpp/channel.h"
#include "client/cpp/client.h"
#include "client/cpp/inspect_client.h"
#include "client/cpp/options.h"
#include "client/cpp/raw_streams.h"
#include "client/cpp/receiver.h"
#include "client/cpp/requests.h"
#include "client/cpp/retry.h"
#include "client/cpp/send_whole.h"
#include "client/cpp/store_client.h"
#include "core/base/limits.h"
#include "core/base/metadata.h"
#include "core/base/split_mix.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/base/version.h"
#include "core/tensor/bytes.h"
#include "core/tensor/chunk.h"
#include "core/tensor/dtype.h"
#include "core/tensor/frame.h"
#include "core/tensor/role.h"
#include "core/tensor/scattered_bytes.h"
#include "core/tensor/shared_bytes.h"
#include "core/tensor/stream.h"
#include "core/tensor/tensor.h"
#include "core/tensor/tensor_info.h"
#include "core/tensor/token_layout.h"
#include "grpcpp/create_channel.h"
#include "grpcpp/security/credentials.h"
#include "posenc/v1/diagnosis.pb.h"
#include "posenc/v1/embed.pb.h"
#include "posenc/v1/encoding_service.grpc.pb.h"
#include "posenc/v1/encoding_service.pb.h"
#include "posenc/v1/inspect_service.grpc.pb.h"
#include "posenc/v1/inspect_service.pb.h"
#include "posenc/v1/model.pb.h"
#include "posenc/v1/plot.pb.h"
#include "posenc/v1/position_ids.pb.h"
#include "posenc/v1/positions.pb.h"
#include "posenc/v1/spec.pb.h"
#include "posenc/v1/store_service.grpc.pb.h"
#include "posenc/v1/store_service.pb.h"
#include "posenc/v1/tensor.pb.h"
#include "wire/byte_buffers.h"

#define EXPECT(...) \
  POSENC_RETURN_IF_ERROR(Expect((__VA_ARGS__), __LINE__, #__VA_ARGS__))

// The program's names stay out of posenc's namespace, which may gain any name.
namespace {

namespace v1 = posenc::v1;
using posenc::AsBytes;
using posenc::BufferSource;
using posenc::Client;
using posenc::MakeTensorInfo;
using posenc::Range;
using posenc::Sinusoidal;
using posenc::Tensor;
using Floats = std::vector<float>;
using Ids = std::vector<int64_t>;

constexpr int kDim = 4;

absl::Status Expect(bool holds, int line, const char* text) {
  if (holds) return absl::OkStatus();
  return posenc::InvalidArgument("line ", line, ": ", text);
}

// The paper's rows of width kDim, with `added` added to each value.
Floats Paper(const std::vector<double>& positions, double added = 0) {
  Floats rows;
  for (const double position : positions) {
    for (const double angle : {position, position / 100}) {
      rows.push_back(std::sin(angle) + added);
      rows.push_back(std::cos(angle) + added);
    }
  }
  return rows;
}

bool Near(absl::Span<const float> actual, const Floats& expected) {
  return std::equal(actual.begin(), actual.end(), expected.begin(),
                    expected.end(),
                    [](float a, float b) { return std::abs(a - b) < 1e-6; });
}

bool Holds(const absl::StatusOr<Tensor>& tensor, const Floats& expected) {
  if (!tensor.ok()) std::cerr << tensor.status() << "\n";
  return tensor.ok() && Near(tensor->values<float>(), expected);
}

// The float32 tensor of this shape in which every value is 1.
class Ones : public posenc::TensorSource {
 public:
  explicit Ones(const Ids& shape)
      : info_(MakeTensorInfo(v1::DTYPE_FLOAT32, shape)) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t /*offset*/, posenc::MutableByteSpan out) override {
    for (size_t i = 0; i < out.size(); i += sizeof(float)) {
      posenc::StoreElement(v1::DTYPE_FLOAT32, 1, &out[i]);
    }
    return absl::OkStatus();
  }

 private:
  v1::TensorInfo info_;
};

// Counts bytes, and answers each chunk with `answer`.
struct Counter : posenc::TensorSink {
  absl::Status Begin(const v1::TensorInfo& info) override {
    POSENC_ASSIGN_OR_RETURN(missing, posenc::ByteSize(info));
    return absl::OkStatus();
  }

  absl::Status Append(posenc::ByteSpan bytes) override {
    missing -= bytes.size();
    return answer;
  }

  int64_t missing = -1;
  absl::Status answer;
};

// Counts the bytes in the pieces that they arrived in.
struct PieceCounter : Counter {
  absl::Status AppendScattered(const posenc::ScatteredBytes& bytes) override {
    for (const posenc::ByteSpan piece : bytes.pieces()) missing -= piece.size();
    return absl::OkStatus();
  }
};

absl::Status CheckHelpers() {
  const v1::TensorInfo info = MakeTensorInfo(v1::DTYPE_FLOAT16, {2, 3, 4});
  EXPECT(posenc::ByteSize(info).value_or(0) == 48);
  EXPECT(posenc::ElementCount(info.shape()) == 24);
  EXPECT(posenc::FormatShape(info.shape()) == "[2, 3, 4]");
  EXPECT(posenc::FormatTensorInfo(info) == "float16 [2, 3, 4]");
  EXPECT(posenc::DtypeSize(v1::DTYPE_INT64) == 8);
  EXPECT(posenc::IsFloat(v1::DTYPE_BFLOAT16));
  EXPECT(posenc::DtypeName(v1::DTYPE_BFLOAT16) == "bfloat16");
  EXPECT(*posenc::ParseDtype("bf16") == v1::DTYPE_BFLOAT16);
  EXPECT(posenc::RoundToDtype(v1::DTYPE_BFLOAT16, 257) == 256);
  EXPECT(posenc::RoleName(posenc::kTensorRoles[2]) == "token_type");
  const v1::Positions cells = posenc::Integers({0, 1, 2, 3, 4, 5}, 2);
  EXPECT(posenc::AxesOf(cells) == 2 && posenc::CountOf(cells) == 3);
  POSENC_ASSIGN_OR_RETURN(const posenc::TokenLayout layout,
                          posenc::TokenLayout::Create(info, std::nullopt));
  EXPECT(layout.batch_size() == 2 && layout.seq_length() == 3);

  const posenc::ScatteredBytes scattered = posenc::ScatteredBytes::Of("abcd");
  std::string text(2, ' ');
  scattered.Slice(1, 3).CopyTo(1, posenc::AsMutableBytes(text));
  EXPECT(scattered.size() == 4 && posenc::AsText(AsBytes(text)) == "cd");
  EXPECT(posenc::Checksum({}) == 0x2D06800538D394C2);  // XXH3-64 of no bytes.
  EXPECT(posenc::SplitMix64(0, 0) == 0xE220A8397B1DCDAF);
  EXPECT(posenc::ParseBytes("2MiB").value_or(0) == 2 * posenc::kMiB);
  EXPECT(posenc::FormatReal(0.1) == "0.1");
  EXPECT(std::string(posenc::kRequestIdKey) == "x-request-id");
  EXPECT(posenc::kMaxWidth >= 65536 && !posenc::Version().empty());
  EXPECT(posenc::WithPrefix("a", absl::NotFoundError("b")) ==
         absl::NotFoundError("ab"));
  return absl::OkStatus();
}

absl::Status CheckTables(const Client& client) {
  const v1::EncodingSpec spec = Sinusoidal(kDim);
  EXPECT(Holds(client.GetTable(spec, Range(3)), Paper({0, 1, 2})));
  EXPECT(Holds(client.GetTable(spec, posenc::Reals({0.5})), Paper({0.5})));
  EXPECT(
      Holds(client.GetRows(spec, posenc::Integers({7, -2})), Paper({7, -2})));
  POSENC_ASSIGN_OR_RETURN(const Tensor half,
                          client.GetRows(spec, Range(1), v1::DTYPE_FLOAT16));
  EXPECT(half.info().dtype() == v1::DTYPE_FLOAT16 && half.bytes().size() == 8);
  EXPECT(posenc::ElementAsDouble(v1::DTYPE_FLOAT16, &half.bytes()[2]) == 1);

  Floats mine(kDim);
  posenc::BufferSink sink(posenc::AsMutableBytes(mine));
  POSENC_ASSIGN_OR_RETURN(
      const v1::ResultHeader header,
      client.GetTable(spec, Range(1, 5), v1::DTYPE_FLOAT32, sink));
  EXPECT(Near(mine, Paper({5})) && header.spec().sinusoidal().base() == 10000);

  const auto stream = [&](Counter& counter) {
    return client.GetTable(spec, Range(200'000), v1::DTYPE_FLOAT32, counter);
  };
  Counter counter;
  EXPECT(stream(counter).ok() && counter.missing == 0);
  PieceCounter pieces;
  EXPECT(stream(pieces).ok() && pieces.missing == 0);
  counter.answer = absl::AbortedError("enough");
  EXPECT(absl::IsAborted(stream(counter).status()));
  EXPECT(absl::IsInvalidArgument(
      client.GetTable(Sinusoidal(0), Range(1)).status()));

  POSENC_ASSIGN_OR_RETURN(const v1::DescribeResponse described,
                          client.Describe(spec, v1::DTYPE_FLOAT64));
  EXPECT(described.encoding().bytes_per_row() == 32);
  EXPECT(described.encoding().fingerprint() == header.fingerprint());
  POSENC_ASSIGN_OR_RETURN(
      const v1::ResolveModelResponse model,
      client.ResolveModel(R"({"model_type": "t5"})", "decoder"));
  EXPECT(model.spec().t5_buckets().stack() == v1::T5_STACK_DECODER);
  EXPECT(absl::IsInvalidArgument(client.ResolveModel("{").status()));
  return absl::OkStatus();
}

absl::Status CheckEncode(const Client& client) {
  Ones ones({2, 1, kDim});
  const auto encode =
      [&](const v1::EncodingSpec& spec,
          const posenc::EncodeOptions& options) -> absl::StatusOr<Tensor> {
    Tensor result;
    POSENC_RETURN_IF_ERROR(client.Encode(ones, spec, options, result).status());
    return result;
  };
  const v1::EncodingSpec spec = Sinusoidal(kDim);
  v1::SequenceStarts starts;
  starts.add_starts(3);
  starts.add_starts(7);
  const posenc::TokenPositions each = {.positions = posenc::Integers({9, 2})};
  EXPECT(Holds(encode(spec, {}), Paper({0, 0}, 1)));
  EXPECT(Holds(encode(spec, {.scale = 2, .seq_axis = 0}), Paper({0, 1}, 2)));
  EXPECT(Holds(encode(spec, {.placement = Range(1, 5)}), Paper({5, 5}, 1)));
  EXPECT(Holds(encode(spec, {.placement = starts}), Paper({3, 7}, 1)));
  EXPECT(Holds(encode(spec, {.placement = each}), Paper({9, 2}, 1)));
  EXPECT(absl::IsInvalidArgument(encode(Sinusoidal(6), {}).status()));

  v1::EncodingSpec rotary;
  rotary.mutable_rotary()->set_head_dim(kDim);
  rotary.mutable_rotary()->set_rotary_dim(2);
  rotary.mutable_rotary()->set_pairing(v1::PAIRING_HALF);
  const float sine = std::sin(1.0);
  const float cosine = std::cos(1.0);
  EXPECT(Holds(
      encode(rotary,
             {.mode = v1::ENCODE_MODE_ROTATE, .seq_axis = 0, .inverse = true}),
      {1, 1, 1, 1, cosine + sine, cosine - sine, 1, 1}));

  posenc::Buffer buffer(kDim * sizeof(float));
  POSENC_RETURN_IF_ERROR(ones.Read(0, buffer.span()));
  const posenc::SharedBytes bytes = std::move(buffer).Share();
  const v1::TensorInfo row = MakeTensorInfo(v1::DTYPE_FLOAT32, {1, kDim});
  POSENC_ASSIGN_OR_RETURN(BufferSource shared,
                          BufferSource::Sharing(row, bytes));
  EXPECT(Holds(Tensor::ReadFrom(shared), Floats(kDim, 1)));
  Tensor result;
  POSENC_RETURN_IF_ERROR(client.Encode(shared, spec, {}, result).status());
  EXPECT(Near(result.values<float>(), Paper({0}, 1)));
  EXPECT(!BufferSource::Create(row, bytes.Slice(0, 4).span()).ok());
  return absl::OkStatus();
}

absl::Status CheckPositions(const Client& client) {
  v1::BuildPositionsHeader header;
  header.mutable_segments()->add_lengths(2);
  header.mutable_segments()->add_lengths(1);
  Tensor packed;
  POSENC_ASSIGN_OR_RETURN(const v1::PositionIdsHeader result,
                          client.BuildPositions(header, nullptr, packed));
  EXPECT(packed.values<int64_t>() == Ids{0, 1, 0} && result.boundaries(1) == 2);
  Ones mask({3});
  Tensor padded;
  POSENC_RETURN_IF_ERROR(client.BuildPositions({}, &mask, padded).status());
  EXPECT(padded.values<int64_t>() == Ids{0, 1, 2});
  return absl::OkStatus();
}

absl::Status CheckStoreAndEmbed(const Client& client) {
  const posenc::StoreClient store(client);
  v1::CreateTableRequest creation;
  creation.mutable_target()->set_name("t");
  creation.set_role(v1::TENSOR_ROLE_POSITION);
  creation.set_rows(2);
  *creation.mutable_spec() = Sinusoidal(kDim);
  POSENC_ASSIGN_OR_RETURN(v1::TableVersion version, store.Create(creation));
  EXPECT(version.version() == 1 && version.capacity() == 2);
  EXPECT(Holds(client.GetTable(posenc::Learned("t"), {}), Paper({0, 1})));
  EXPECT(absl::IsOutOfRange(
      client.GetTable(posenc::Learned("t", 1), Range(3)).status()));

  Ones ones({2, kDim});
  const posenc::TensorToPublish tokens = {.role = v1::TENSOR_ROLE_TOKEN,
                                          .source = &ones};
  POSENC_ASSIGN_OR_RETURN(
      version, store.Publish(creation.target(),
                             {tokens, {v1::TENSOR_ROLE_TOKEN_TYPE, &ones}}));
  EXPECT(version.version() == 2 && version.tensors_size() == 3);

  const Ids values = {0, 1};
  POSENC_ASSIGN_OR_RETURN(
      BufferSource ids,
      BufferSource::Create(MakeTensorInfo(v1::DTYPE_INT64, {2}),
                           AsBytes(values)));
  BufferSource mask = ids;
  BufferSource types = ids;
  v1::EmbedHeader header;
  header.mutable_vocabulary()->set_name("t");
  *header.mutable_spec() = posenc::Learned("t");
  header.set_padding(v1::PADDING_SKIPPED);
  const posenc::TokenInput input = {
      .ids = &ids, .mask = &mask, .types = &types};
  Tensor embedded;
  POSENC_ASSIGN_OR_RETURN(const v1::EmbeddingsHeader result,
                          client.Embed(header, input, embedded));
  EXPECT(Near(embedded.values<float>(), Paper({0, 0}, 2)));
  EXPECT(result.vocabulary().version() == 2);

  v1::ResizeTableRequest resize;
  *resize.mutable_target() = creation.target();
  resize.mutable_resampling()->add_shape(5);
  POSENC_ASSIGN_OR_RETURN(version, store.Resize(resize));
  EXPECT(version.capacity() == 5);
  POSENC_ASSIGN_OR_RETURN(version, store.Get("t"));
  EXPECT(version.version() == 3);
  POSENC_RETURN_IF_ERROR(store.Delete("t", 2));
  EXPECT(absl::IsNotFound(store.Get("t", 2).status()));
  POSENC_ASSIGN_OR_RETURN(std::vector<v1::TableVersion> all, store.List());
  EXPECT(all.size() == 2);
  POSENC_ASSIGN_OR_RETURN(all, store.List("other"));
  EXPECT(all.empty());
  return absl::OkStatus();
}

absl::Status CheckInspection(const Client& client) {
  const posenc::InspectClient inspector(client);
  const Floats late = Paper({1, 2, 3, 4, 5, 6, 7, 8});
  POSENC_ASSIGN_OR_RETURN(
      BufferSource table,
      BufferSource::Create(MakeTensorInfo(v1::DTYPE_FLOAT32, {8, kDim}),
                           AsBytes(late)));
  v1::DiagnoseHeader question;
  *question.mutable_spec() = Sinusoidal(kDim);
  const posenc::TensorToDiagnose subject = {.role = v1::DUMP_ROLE_SUBJECT,
                                            .source = &table,
                                            .decimal_places = 6,
                                            .significant_digits = std::nullopt};
  POSENC_ASSIGN_OR_RETURN(const v1::Diagnosis diagnosis,
                          inspector.Diagnose(question, {subject}));
  EXPECT(diagnosis.verdict() == v1::VERDICT_FAULT);
  EXPECT(diagnosis.findings(0).code() == v1::FINDING_CODE_POSITION_OFFSET);

  v1::PlotHeader plot;
  plot.set_title("My own title");
  POSENC_ASSIGN_OR_RETURN(std::string svg, inspector.Plot(plot, &table));
  EXPECT(svg.find("My own title") != std::string::npos);
  *plot.mutable_spec() = Sinusoidal(kDim);
  *plot.mutable_positions() = Range(8);
  POSENC_ASSIGN_OR_RETURN(svg, inspector.Plot(plot));
  EXPECT(svg.find("<svg") != std::string::npos);
  return absl::OkStatus();
}

absl::Status CheckOwnChannel(const std::string& address) {
  const Client client(
      grpc::CreateChannel(address, grpc::InsecureChannelCredentials()), "mine");
  EXPECT(Holds(client.GetRows(Sinusoidal(kDim), Range(1)), Paper({0})));
  const posenc::Endpoint& endpoint = client.endpoint();
  EXPECT(endpoint.name == "mine");
  EXPECT(endpoint.options.timeout == absl::InfiniteDuration());

  grpc::ClientContext context;
  v1::DescribeResponse response;
  const auto stub = v1::EncodingService::NewStub(endpoint.channel);
  EXPECT(stub->Describe(&context, {}, &response).ok() && response.has_server());
  return absl::OkStatus();
}

absl::Status CheckCredentials(const std::string& address,
                              const std::string& token) {
  const posenc::TlsOptions tls = {.enabled = true,
                                  .ca_file = "server.crt",
                                  .certificate_file = "client.crt",
                                  .key_file = "client.key",
                                  .server_name = "server.test"};
  posenc::ClientOptions options = {.timeout = absl::Minutes(2),
                                   .connect_timeout = absl::Minutes(1),
                                   .resume_timeout = absl::Minutes(1),
                                   .overload_timeout = absl::Minutes(1),
                                   .token = token,
                                   .tls = tls};
  const auto describe = [&]() -> absl::Status {
    POSENC_ASSIGN_OR_RETURN(const Client client,
                            Client::Connect(address, options));
    return client.Describe().status();
  };
  POSENC_RETURN_IF_ERROR(describe());
  options.token = "";
  EXPECT(absl::IsUnauthenticated(describe()));
  options.tls = {};
  options.connect_timeout = absl::Milliseconds(100);
  EXPECT(absl::IsUnavailable(describe()));
  return absl::OkStatus();
}

absl::Status CheckAll(const std::vector<std::string>& arguments) {
  EXPECT(arguments.size() == 3);
  POSENC_RETURN_IF_ERROR(CheckHelpers());
  POSENC_ASSIGN_OR_RETURN(const Client client, Client::Connect(arguments[0]));
  for (const auto check : {CheckTables, CheckEncode, CheckPositions,
                           CheckStoreAndEmbed, CheckInspection}) {
    POSENC_RETURN_IF_ERROR(check(client));
  }
  POSENC_RETURN_IF_ERROR(CheckOwnChannel(arguments[0]));
  return CheckCredentials(arguments[1], arguments[2]);
}

}  // namespace

int main(int argc, char** argv) {
  const absl::Status status = CheckAll({argv + 1, argv + argc});
  std::cout << (status.ok() ? "passed" : status.ToString()) << "\n";
  return status.ok() ? 0 : 1;
}
