#include "core/engine/job.h"

#include "core/encodings/spec/known_fields.h"

namespace posenc {

absl::Status Job::OnRequestsEnd() {
  return InvalidArgument("the call ended with no request; send one");
}

absl::Status ParseRequest(const ScatteredBytes& bytes,
                          google::protobuf::Message& request) {
  return CheckParsed(ParseMessage(bytes, request), request);
}

absl::Status CheckParsed(bool is_valid,
                         const google::protobuf::Message& request) {
  if (!is_valid) {
    return InvalidArgument("the request is not a valid ", request.GetTypeName(),
                           "; serialise one from posenc's .proto files");
  }
  return CheckAllFieldsKnown(request);
}

}  // namespace posenc
