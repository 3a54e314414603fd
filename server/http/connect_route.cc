// POST /posenc.v1.SERVICE/METHOD.

#include <memory>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"
#include "core/base/text.h"
#include "google/protobuf/descriptor.h"
#include "server/http/errors.h"
#include "server/http/routes.h"
#include "server/limits/budget.h"

namespace posenc::http {
namespace {

constexpr const char* kJsonType = "application/json";
constexpr const char* kProtoType = "application/proto";

// Content-Type, without parameters such as the charset.
std::string MediaTypeOf(const Request& request) {
  const absl::string_view type = request.Header("Content-Type").value_or("");
  return absl::AsciiStrToLower(
      absl::StripAsciiWhitespace(type.substr(0, type.find(';'))));
}

const google::protobuf::MethodDescriptor& SchemaOf(absl::string_view path) {
  return *google::protobuf::DescriptorPool::generated_pool()->FindMethodByName(
      absl::StrReplaceAll(path.substr(1), {{"/", "."}}));
}

std::unique_ptr<google::protobuf::Message> NewMessage(
    const google::protobuf::Descriptor* type) {
  return std::unique_ptr<google::protobuf::Message>(
      google::protobuf::MessageFactory::generated_factory()
          ->GetPrototype(type)
          ->New());
}

}  // namespace

std::optional<Response> RefuseIfNotConnect(const Request& request,
                                           const Method& method) {
  if (method.writes) {
    return ErrorResponse(absl::UnimplementedError(absl::StrCat(
        method.name(), " changes the store, which HTTP never does; use gRPC")));
  }
  const google::protobuf::MethodDescriptor& schema = SchemaOf(method.path);
  if (schema.client_streaming() || schema.server_streaming()) {
    return ErrorResponse(absl::UnimplementedError(
        absl::StrCat(method.name(),
                     " is a stream; use gRPC, or POST to /v1/table, "
                     "/v1/encode, /v1/diagnose or /v1/plot")));
  }
  if (const std::string type = MediaTypeOf(request);
      type != kJsonType && type != kProtoType) {
    Response response = ErrorResponse(
        InvalidArgument("Content-Type is ", Quote(type), "; use ", kJsonType,
                        " or ", kProtoType,
                        ", as with `curl --json` in place of `curl -d`"),
        415);
    response.headers["Accept-Post"] = absl::StrCat(kJsonType, ", ", kProtoType);
    return response;
  }
  const absl::string_view version =
      request.Header("Connect-Protocol-Version").value_or("1");
  if (version == "1") return std::nullopt;
  return ErrorResponse(InvalidArgument("Connect-Protocol-Version is ",
                                       Quote(version), "; use 1"));
}

absl::StatusOr<Response> AnswerConnect(Request& request, Call& call) {
  POSENC_ASSIGN_OR_RETURN(std::string body, call.ReadMessageBody(request));
  Response response = {.content_type = MediaTypeOf(request)};
  if (response.content_type == kProtoType) {
    POSENC_RETURN_IF_ERROR(
        call.ReserveForMessage(body.size(), kSwellingFromProto));
    call.Send({std::move(body)});
    POSENC_ASSIGN_OR_RETURN(const ScatteredBytes answer, call.ReceiveOne());
    response.body.resize(answer.size());
    answer.CopyTo(0, AsMutableBytes(response.body));
    return response;
  }

  const google::protobuf::MethodDescriptor& schema = SchemaOf(request.path());
  auto message = NewMessage(schema.input_type());
  if (!body.empty()) POSENC_RETURN_IF_ERROR(call.ParseJson(body, *message));
  call.Send(MessageFrame(*message));
  message = NewMessage(schema.output_type());
  POSENC_ASSIGN_OR_RETURN(const ScatteredBytes answer, call.ReceiveOne());
  ParseMessage(answer, *message);
  POSENC_ASSIGN_OR_RETURN(response.body, call.ToJson(*message));
  return response;
}

}  // namespace posenc::http
