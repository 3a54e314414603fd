#include "core/jobs/job.h"

#include "core/spec/known_fields.h"

namespace posenc {

absl::Status Job::OnRequestsEnd() {
  return InvalidArgument("the call ended with no request; send one");
}

absl::Status ParseRequest(google::protobuf::io::ZeroCopyInputStream& bytes,
                          google::protobuf::Message& request) {
  if (!request.ParseFromZeroCopyStream(&bytes)) {
    return InvalidArgument("the request is not a valid ", request.GetTypeName(),
                           "; serialise one from posenc's .proto files");
  }
  return CheckAllFieldsKnown(request);
}

}  // namespace posenc
