#include "core/store/location.h"

#include <algorithm>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/path.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/store/directory.h"
#include "core/store/s3/bucket.h"

namespace posenc {
namespace {

constexpr absl::string_view kS3Scheme = "s3://";

absl::StatusOr<BucketPath> ParseBucketPath(absl::string_view url) {
  std::vector<std::string> names =
      absl::StrSplit(url.substr(kS3Scheme.size()), '/');
  // The error does not show a name that may hold a password.
  const std::string bucket = names.front();
  if (bucket.empty() || !std::all_of(bucket.begin(), bucket.end(), [](char c) {
        return absl::ascii_isalnum(c) || absl::StrContains("-._", c);
      })) {
    return InvalidArgument(
        "s3:// is not followed by a bucket's name; write s3://BUCKET/PREFIX, "
        "and set AWS_ENDPOINT_URL and the credentials in the environment");
  }
  BucketPath path = {.bucket = bucket};
  if (names.size() > 1 && names.back().empty()) names.pop_back();
  for (const std::string& name : absl::MakeSpan(names).subspan(1)) {
    if (name.empty() || name == "." || name == ".." ||
        name != Printable(name)) {
      return InvalidArgument(Quote(url), " has the folder name ", Quote(name),
                             ", which object stores treat differently; choose "
                             "another prefix");
    }
    absl::StrAppend(&path.prefix, name, "/");
  }
  return path;
}

}  // namespace

absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(
    const std::string& location, const StorageOptions& options) {
  if (location.empty()) {
    return absl::FailedPreconditionError(
        "there is no store; name its directory with --store DIR, or in Python "
        "with store_dir=");
  }
  if (!absl::StartsWith(location, kS3Scheme)) {
    POSENC_RETURN_IF_ERROR(CheckNotUrl(location));
    return NewDirectory(location, *options.files);
  }
  POSENC_ASSIGN_OR_RETURN(const BucketPath path, ParseBucketPath(location));
#ifdef POSENC_HAVE_S3
  return NewBucket(path, options.observer);
#else
  return InvalidArgument(
      Quote(path.url()),
      " is an S3 URL, but this build of posenc has no AWS SDK; use the wheel, "
      "the image or the conda-forge build, or give a directory");
#endif
}

}  // namespace posenc
