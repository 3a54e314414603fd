#include "core/encodings/position_ids/media_spans.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/position_ids/merge_order.h"

namespace posenc {
namespace {

// With kMaxSegments spans, these keep every sum and product within 63 bits.
constexpr int64_t kMaxSpanTokens = int64_t{1} << 40;
constexpr int64_t kMaxSide = int64_t{1} << 20;
constexpr double kMaxRate = 1e4;

}  // namespace

absl::StatusOr<SpanLayout> SpanLayout::Create(const v1::MediaSpans& spans) {
  POSENC_RETURN_IF_ERROR(
      CheckInteger("spans: their number", spans.spans_size(), 0, kMaxSegments));
  POSENC_RETURN_IF_ERROR(CheckReal("spans.positions_per_second",
                                   spans.positions_per_second(), 0, kMaxRate));
  SpanLayout layout;
  for (int i = 0; i < spans.spans_size(); ++i) {
    const v1::MediaSpan& span = spans.spans(i);
    const std::string field = absl::StrCat("spans[", i, "]");
    if (span.kind_case() == v1::MediaSpan::KIND_NOT_SET) {
      return InvalidArgument(field, " is empty; set text_tokens or visual");
    }
    POSENC_RETURN_IF_ERROR(WithPrefix(
        field + ".", span.has_visual() ? layout.AddVisual(span.visual(), spans)
                                       : layout.AddText(span.text_tokens())));
  }
  return layout;
}

absl::Status SpanLayout::AddText(int64_t tokens) {
  POSENC_RETURN_IF_ERROR(
      CheckInteger("text_tokens", tokens, 0, kMaxSpanTokens));
  spans_.push_back({.first_token = tokens_, .start = next_position_});
  tokens_ += tokens;
  next_position_ += tokens;
  id_limit_ = std::max(id_limit_, next_position_);
  return absl::OkStatus();
}

absl::Status SpanLayout::AddVisual(const v1::VisualSpan& visual,
                                   const v1::MediaSpans& all) {
  const int64_t frames = visual.has_frames() ? visual.frames() : 1;
  POSENC_RETURN_IF_ERROR(
      CheckInteger("visual.height", visual.height(), 1, kMaxSide));
  POSENC_RETURN_IF_ERROR(
      CheckInteger("visual.width", visual.width(), 1, kMaxSide));
  const int64_t per_frame = visual.height() * visual.width();
  POSENC_RETURN_IF_ERROR(
      CheckInteger("visual.frames", frames, 1,
                   std::min(kMaxSide, kMaxSpanTokens / per_frame)));
  POSENC_RETURN_IF_ERROR(CheckReal("visual.seconds_per_frame",
                                   visual.seconds_per_frame(), 0, kMaxRate));
  POSENC_RETURN_IF_ERROR(WithPrefix(
      "visual.",
      CheckMergeSize(visual.merge_size(), {visual.height(), visual.width()})));
  Span span = {tokens_, next_position_, visual.height(), visual.width(),
               visual.merge_size()};
  if (visual.has_seconds_per_frame()) {
    if (!all.has_positions_per_second()) {
      return InvalidArgument(
          "visual.seconds_per_frame needs positions_per_second; that turns "
          "seconds into positions");
    }
    span.time_step = visual.seconds_per_frame() * all.positions_per_second();
  }
  spans_.push_back(span);
  tokens_ += frames * per_frame;

  const int64_t past_spatial = span.start + std::max(span.height, span.width);
  id_limit_ = std::max({id_limit_, past_spatial, IdsOf(tokens_ - 1)[0] + 1});
  next_position_ =
      all.advance() == v1::SPAN_ADVANCE_PAST_SPATIAL ? past_spatial : id_limit_;
  return absl::OkStatus();
}

std::array<int64_t, 3> SpanLayout::IdsOf(int64_t token) const {
  const Span& span = *(std::partition_point(spans_.begin(), spans_.end(),
                                            [&](const Span& s) {
                                              return s.first_token <= token;
                                            }) -
                       1);
  const int64_t i =
      RowMajorIndex(token - span.first_token, span.width, span.merge_size);
  if (span.height == 0) return {span.start + i, span.start + i, span.start + i};
  const int64_t frame = i / span.width / span.height;
  return {span.start + static_cast<int64_t>(frame * span.time_step),
          span.start + i / span.width % span.height,
          span.start + i % span.width};
}

}  // namespace posenc
