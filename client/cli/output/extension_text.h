#ifndef POSENC_CLIENT_CLI_OUTPUT_EXTENSION_TEXT_H_
#define POSENC_CLIENT_CLI_OUTPUT_EXTENSION_TEXT_H_

#include "posenc/v1/extension.pb.h"

namespace posenc::cli {

void PrintExtension(const v1::PlanExtensionResponse& plan);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_EXTENSION_TEXT_H_
