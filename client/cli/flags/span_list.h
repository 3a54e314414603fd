#ifndef POSENC_CLIENT_CLI_FLAGS_SPAN_LIST_H_
#define POSENC_CLIENT_CLI_FLAGS_SPAN_LIST_H_

#include <string>

#include "absl/status/statusor.h"
#include "posenc/v1/position_ids.pb.h"

namespace posenc::cli {

// Reads the value of --spans, such as "text:5,image:4x6,video:8x4x6@0.5".
absl::StatusOr<v1::MediaSpans> ParseSpans(const std::string& text);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_SPAN_LIST_H_
