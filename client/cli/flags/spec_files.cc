#include "client/cli/flags/spec_files.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/json/from_json.h"
#include "core/formats/json/parse.h"

namespace posenc::cli {

absl::StatusOr<v1::EncodingSpec> ReadSpec(const std::string& json_or_path) {
  v1::EncodingSpec spec;
  if (absl::StartsWith(absl::StripAsciiWhitespace(json_or_path), "{")) {
    POSENC_RETURN_IF_ERROR(
        WithPrefix("--spec: ", FromJson(json_or_path, spec)));
    return spec;
  }
  const absl::StatusOr<std::string> json =
      ReadWholeFile(json_or_path, kMaxJsonBytes);
  POSENC_RETURN_IF_ERROR(WithPrefix("--spec: ", json.status()));
  POSENC_RETURN_IF_ERROR(
      WithPrefix(Quote(json_or_path) + ": ", FromJson(*json, spec)));
  return spec;
}

}  // namespace posenc::cli
