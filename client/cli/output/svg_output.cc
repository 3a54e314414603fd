#include "client/cli/output/svg_output.h"

#include <filesystem>

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc::cli {

absl::StatusOr<SvgOutput> SvgOutput::Open(const std::string& path) {
  if (!absl::EndsWithIgnoreCase(path, ".svg")) {
    return InvalidArgument(Quote(path),
                           " does not end in .svg; plots are SVG, which "
                           "rsvg-convert can turn into PNG or PDF");
  }
  POSENC_ASSIGN_OR_RETURN(std::unique_ptr<AtomicFile> file,
                          AtomicFile::Create(path));
  return SvgOutput(std::move(file));
}

absl::Status SvgOutput::Write(const std::string& svg) {
  POSENC_RETURN_IF_ERROR(file_->Append(AsBytes(svg)));
  return file_->Commit();
}

std::string FigureName(const std::string& path,
                       const std::string& tensor_name) {
  // Short enough for the server's limit, even if every byte has to be escaped.
  constexpr size_t kMaxBytes = 120;
  std::string name = std::filesystem::path(path).filename();
  if (!tensor_name.empty()) absl::StrAppend(&name, " (", tensor_name, ")");
  if (name.size() <= kMaxBytes) return name;
  size_t end = kMaxBytes;
  while (end > 0 && (name[end] & 0xC0) == 0x80) --end;
  return name.substr(0, end) + "...";
}

}  // namespace posenc::cli
