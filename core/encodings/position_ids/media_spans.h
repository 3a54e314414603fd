#ifndef POSENC_CORE_ENCODINGS_POSITION_IDS_MEDIA_SPANS_H_
#define POSENC_CORE_ENCODINGS_POSITION_IDS_MEDIA_SPANS_H_

#include <array>
#include <cstdint>
#include <vector>

#include "absl/status/statusor.h"
#include "posenc/v1/position_ids.pb.h"

namespace posenc {

// The (t, y, x) ids of a run of text, images and video.
class SpanLayout {
 public:
  static absl::StatusOr<SpanLayout> Create(const v1::MediaSpans& spans);

  int64_t tokens() const { return tokens_; }

  // Where a span after the last would begin.
  int64_t next_position() const { return next_position_; }

  // No id reaches this.
  int64_t id_limit() const { return id_limit_; }

  std::array<int64_t, 3> IdsOf(int64_t token) const;

 private:
  struct Span {
    int64_t first_token;
    int64_t start;
    int64_t height = 0;  // Zero for text.
    int64_t width = 0;
    int merge_size = 0;
    double time_step = 1;
  };

  absl::Status AddText(int64_t tokens);
  absl::Status AddVisual(const v1::VisualSpan& visual,
                         const v1::MediaSpans& all);

  std::vector<Span> spans_;
  int64_t tokens_ = 0;
  int64_t next_position_ = 0;
  int64_t id_limit_ = 0;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_POSITION_IDS_MEDIA_SPANS_H_
