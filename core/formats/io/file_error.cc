#include "core/formats/io/file_error.h"

#include <array>
#include <cerrno>
#include <system_error>

#include "absl/strings/str_cat.h"

namespace posenc {
namespace {

using Code = absl::StatusCode;

struct Explanation {
  int error;
  Code code;
  absl::string_view text;
};

constexpr auto kExplanations = std::to_array<Explanation>({
    {ENOENT, Code::kNotFound, "no such file or directory; check the path"},
    {ENOTDIR, Code::kNotFound,
     "part of the path is not a directory; check the path"},
    {EISDIR, Code::kInvalidArgument, "it is a directory; name a file"},
    {ELOOP, Code::kInvalidArgument,
     "its symbolic links form a loop; name the file itself"},
    {ENAMETOOLONG, Code::kInvalidArgument,
     "the name is too long; use a shorter one"},
    {EACCES, Code::kPermissionDenied,
     "permission denied; change the permissions or use another path"},
    {EPERM, Code::kPermissionDenied,
     "the operation is not permitted; check the owner or use another path"},
    {EROFS, Code::kPermissionDenied,
     "the file system is read-only; use another one"},
    {ENOSPC, Code::kResourceExhausted,
     "the disk is full; free some space or use another disk"},
    {EDQUOT, Code::kResourceExhausted,
     "the disk quota is used up; free some space or use another disk"},
    {EFBIG, Code::kResourceExhausted,
     "the file would be too large; raise `ulimit -f` or use another disk"},
    {EMFILE, Code::kResourceExhausted,
     "too many files are open; raise `ulimit -n`"},
});

}  // namespace

absl::Status FileError(int error, absl::string_view verb,
                       absl::string_view name) {
  const std::string what = absl::StrCat("cannot ", verb, " ", name, ": ");
  for (const Explanation& explanation : kExplanations) {
    if (explanation.error == error) {
      return {explanation.code, absl::StrCat(what, explanation.text)};
    }
  }
  return absl::UnknownError(what + std::generic_category().message(error));
}

}  // namespace posenc
