// Positions inside the engine. They are doubles, which hold every valid integer
// position exactly.

#ifndef POSENC_CORE_ENCODINGS_POSITIONS_H_
#define POSENC_CORE_ENCODINGS_POSITIONS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "core/base/limits.h"
#include "core/tensor/bytes.h"
#include "posenc/v1/positions.pb.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Positions of `axes` coordinates each, one after another.
struct PositionList {
  int64_t size() const { return coordinates.size() / axes; }

  std::vector<double> coordinates;
  int axes = 1;
};

// The positions that an encoding has rows for. In each check, `field` is what
// the error calls the positions.
struct PositionDomain {
  // Fails unless a position may have this many coordinates.
  absl::Status CheckAxes(absl::string_view field, int64_t given_axes) const;

  // Fails unless all of start to start + count - 1 are in the domain.
  absl::Status CheckRange(absl::string_view field, int64_t start,
                          int64_t count) const;

  // Checks and converts coordinates of DTYPE_INT64 or DTYPE_FLOAT64. The error
  // numbers them from `first_index`.
  absl::StatusOr<PositionList> ReadList(absl::string_view field,
                                        v1::Dtype dtype, ByteSpan coordinates,
                                        int given_axes,
                                        int64_t first_index = 0) const;

  // How many of `count` positions from `start` on are served: all, unless the
  // domain truncates.
  int64_t Kept(int64_t start, int64_t count) const;

  int64_t lowest() const { return length.has_value() ? 0 : -kMaxPosition; }
  int64_t highest() const {
    return length && !clamps ? *length - 1 : kMaxPosition;
  }

  // Coordinates in a full position.
  int axes = 1;

  // The rest concerns positions that are a single number: whether there are
  // any, whether they must be integers, and if the table is finite, its length.
  bool takes_single_numbers = true;
  bool integers_only = false;
  std::optional<int64_t> length;

  // Past that length: whether there are rows all the same, and if not, whether
  // a range is cut short instead of being refused.
  bool clamps = false;
  bool truncates = false;

  // More advice, appended to the error for a position past the end. It must
  // outlive the domain.
  absl::string_view other_fixes;
};

// The positions of a request, checked against a domain.
class RequestedPositions {
 public:
  // If `positions` is empty, they are all those of a finite domain.
  static absl::StatusOr<RequestedPositions> Create(
      absl::string_view field, const v1::Positions& positions,
      const PositionDomain& domain);

  int64_t size() const { return size_; }
  int axes() const { return list_.axes; }

  // How many more were asked for, and cut off by a domain that truncates.
  int64_t dropped() const { return dropped_; }

  // The first position, if they are consecutive integers.
  std::optional<int64_t> range_start() const { return range_start_; }

  // Adds the position number `index` to `list`, which must have axes().
  void AppendTo(PositionList& list, int64_t index) const;

 private:
  int64_t size_ = 0;
  int64_t dropped_ = 0;
  std::optional<int64_t> range_start_;
  PositionList list_;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_POSITIONS_H_
