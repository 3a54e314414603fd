// What `posenc describe` prints without --json.

#ifndef POSENC_CLIENT_CLI_OUTPUT_DESCRIPTION_TEXT_H_
#define POSENC_CLIENT_CLI_OUTPUT_DESCRIPTION_TEXT_H_

#include <string>

#include "absl/strings/string_view.h"
#include "posenc/v1/encoding_service.pb.h"
#include "posenc/v1/model.pb.h"

namespace posenc::cli {

// Prints `text` in lines that fit, all but the first indented as far as `lead`.
void PrintWrapped(std::string lead, absl::string_view text);

// The same, after a label in a column of its own.
void PrintLabeled(absl::string_view label, absl::string_view text);

// With `all`, lists every frequency or slope, not only the first and last few.
void PrintEncoding(const v1::EncodingDescription& encoding, bool all);

void PrintServer(const v1::ServerInfo& server);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_DESCRIPTION_TEXT_H_
