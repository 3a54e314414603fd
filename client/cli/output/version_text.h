// How versions of stored tables are printed.

#ifndef POSENC_CLIENT_CLI_OUTPUT_VERSION_TEXT_H_
#define POSENC_CLIENT_CLI_OUTPUT_VERSION_TEXT_H_

#include <string>

#include "absl/status/statusor.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc::cli {

// "gpt2@1".
std::string VersionLabel(const v1::TableVersion& version);

// "position float32 [1024, 768], token float32 [50257, 768]".
std::string ListTensors(const v1::TableVersion& version);

// Prints the new version on one line, and returns the exit code.
absl::StatusOr<int> ReportPublished(
    const absl::StatusOr<v1::TableVersion>& version);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_VERSION_TEXT_H_
