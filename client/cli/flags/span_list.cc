#include "client/cli/flags/span_list.h"

#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_split.h"
#include "core/base/flags/command.h"
#include "core/base/flags/shapes.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc::cli {
namespace {

// Reads "text:5", "image:4x6" or "video:8x4x6@0.5".
absl::StatusOr<v1::MediaSpan> ParseSpan(const std::string& text) {
  const std::vector<std::string> parts =
      absl::StrSplit(text, absl::ByAnyChar(":@"));
  const absl::StatusOr<std::vector<int64_t>> shape =
      ParseShape(parts.size() > 1 ? parts[1] : "");
  const auto is = [&](absl::string_view kind, size_t axes, size_t max_parts) {
    return parts[0] == kind && shape.ok() && shape->size() == axes &&
           parts.size() <= max_parts;
  };
  v1::MediaSpan span;
  if (is("text", 1, 2)) {
    span.set_text_tokens(shape->front());
    return span;
  }
  double seconds = 0;
  if (!is("image", 2, 2) &&
      !(is("video", 3, 3) &&
        (parts.size() == 2 || ParseFlag(parts[2], seconds).ok()))) {
    return InvalidArgument(
        Quote(text),
        " is not a span; write text:N, image:HxW, video:TxHxW or "
        "video:TxHxW@SECONDS");
  }
  v1::VisualSpan& visual = *span.mutable_visual();
  if (shape->size() == 3) visual.set_frames(shape->front());
  visual.set_height(shape->rbegin()[1]);
  visual.set_width(shape->back());
  if (parts.size() == 3) visual.set_seconds_per_frame(seconds);
  return span;
}

}  // namespace

absl::StatusOr<v1::MediaSpans> ParseSpans(const std::string& text) {
  v1::MediaSpans spans;
  for (const absl::string_view span : absl::StrSplit(text, ',')) {
    POSENC_ASSIGN_OR_RETURN(
        *spans.add_spans(),
        ParseSpan(std::string(absl::StripAsciiWhitespace(span))));
  }
  return spans;
}

}  // namespace posenc::cli
