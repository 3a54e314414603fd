// What `posenc describe` prints without --json.

#ifndef POSENC_CLIENT_CLI_OUTPUT_DESCRIPTION_TEXT_H_
#define POSENC_CLIENT_CLI_OUTPUT_DESCRIPTION_TEXT_H_

#include "posenc/v1/encoding_service.pb.h"
#include "posenc/v1/model.pb.h"

namespace posenc::cli {

// With `all`, lists every frequency or slope, not only the first and last few.
void PrintEncoding(const v1::EncodingDescription& encoding, bool all);

void PrintModel(const v1::ResolveModelResponse& model);
void PrintServer(const v1::ServerInfo& server);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_DESCRIPTION_TEXT_H_
