// Messages as JSON, with the field names of the schema.

#ifndef POSENC_CLIENT_CLI_PROTO_JSON_H_
#define POSENC_CLIENT_CLI_PROTO_JSON_H_

#include <string>
#include <utility>
#include <vector>

#include "absl/status/status.h"
#include "absl/strings/string_view.h"
#include "google/protobuf/message.h"

namespace posenc::cli {

// On one line.
std::string ToJson(const google::protobuf::Message& message);

// An indented object with a member for each name.
std::string ToJsonObject(
    const std::vector<std::pair<std::string, const google::protobuf::Message*>>&
        members);

// Reads JSON in any Unicode encoding. An unknown field is an error.
absl::Status FromJson(absl::string_view bytes,
                      google::protobuf::Message& message);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_PROTO_JSON_H_
