#include "core/base/flags/shapes.h"

#include <algorithm>

#include "absl/strings/str_split.h"
#include "core/base/flags/command.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {

absl::StatusOr<std::vector<int64_t>> ParseShape(const std::string& text) {
  std::vector<int64_t> shape;
  const std::vector<std::string> lengths =
      absl::StrSplit(text, absl::ByAnyChar("xX"));
  for (const std::string& length : lengths) {
    if (!ParseFlag(length, shape.emplace_back()).ok() || shape.back() < 1) {
      return InvalidArgument(Quote(text),
                             " is not a shape; write one like 14x14");
    }
  }
  return shape;
}

absl::StatusOr<std::vector<int64_t>> ParseFileShape(const std::string& text) {
  const std::vector<std::string> lengths =
      absl::StrSplit(text, absl::ByAnyChar("xX, ()[]"), absl::SkipEmpty());
  std::vector<int64_t> shape;
  bool valid = !lengths.empty();
  for (const std::string& length : lengths) {
    valid = valid && ParseFlag(length, shape.emplace_back()).ok() &&
            (shape.back() > 0 || shape.back() == -1);
  }
  if (valid && std::count(shape.begin(), shape.end(), -1) <= 1) return shape;
  return InvalidArgument(Quote(text),
                         " is not a shape; write one like 50x64, where one "
                         "length may be -1 for the rest");
}

}  // namespace posenc
