#include "core/formats/json/from_json.h"

#include <string>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "core/base/status.h"
#include "core/formats/io/text_decoder.h"
#include "core/formats/json/parse.h"
#include "google/protobuf/util/json_util.h"

namespace posenc {

absl::Status FromJson(absl::string_view bytes,
                      google::protobuf::Message& message) {
  // Protobuf's parser does not say on which line the syntax is broken.
  POSENC_RETURN_IF_ERROR(ParseJson(bytes, kMaxMessageBytes).status());
  POSENC_ASSIGN_OR_RETURN(const std::string text, DecodeText(bytes));
  const auto status =
      google::protobuf::util::JsonStringToMessage(text, &message);
  if (status.ok()) return absl::OkStatus();
  const std::string problem(status.message().substr(0, 400));
  return InvalidArgument(
      "not a ", message.GetTypeName(), " (",
      absl::StrJoin(
          absl::StrSplit(problem, absl::ByAnyChar(" \n"), absl::SkipEmpty()),
          " "),
      "); proto/posenc/v1 lists its fields");
}

}  // namespace posenc
