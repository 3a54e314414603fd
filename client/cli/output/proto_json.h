// Messages as JSON, with the field names of the schema.

#ifndef POSENC_CLIENT_CLI_OUTPUT_PROTO_JSON_H_
#define POSENC_CLIENT_CLI_OUTPUT_PROTO_JSON_H_

#include <string>
#include <utility>
#include <vector>

#include "google/protobuf/message.h"

namespace posenc::cli {

// On one line.
std::string ToJson(const google::protobuf::Message& message);

// An indented object with a member for each name.
std::string ToJsonObject(
    const std::vector<std::pair<std::string, const google::protobuf::Message*>>&
        members);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_PROTO_JSON_H_
