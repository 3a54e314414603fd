#include "core/base/path.h"

#include <algorithm>
#include <cstdlib>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {

absl::Status CheckNotUrl(absl::string_view path) {
  const absl::string_view scheme = path.substr(0, path.find(":/"));
  // fsspec chains schemes, as in "simplecache::s3://".
  const bool is_url =
      scheme.size() > 1 && scheme.size() < path.size() &&
      absl::ascii_isalpha(scheme.front()) &&
      std::all_of(scheme.begin(), scheme.end(), [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains("+-.:", c);
      });
  if (!is_url) return absl::OkStatus();
  return InvalidArgument(Quote(path),
                         " is a URL; give the path of a local or mounted file "
                         "or directory");
}

absl::Status CheckVariableIsNotUrl(const char* variable) {
  return WithPrefix(
      absl::StrCat(variable, ": "),
      CheckNotUrl(absl::NullSafeStringView(std::getenv(variable))));
}

}  // namespace posenc
