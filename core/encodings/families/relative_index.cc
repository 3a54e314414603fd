#include "core/encodings/families/relative_index.h"

#include <algorithm>
#include <cstdlib>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/encodings/field_checks.h"
#include "core/numerics/exact/real.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// With these limits, every index fits an int32.
constexpr int64_t kMaxClippedDistance = 1 << 29;
constexpr int64_t kMaxWindowCells = 1 << 20;
constexpr int kMaxLogBuckets = 1024;

int64_t WindowTokens(const v1::WindowOffsets& window) {
  int64_t cells = 1;
  for (const int length : window.shape()) cells *= length;
  return cells + (window.class_token() ? 1 : 0);
}

int64_t WindowIndex(const v1::WindowOffsets& window, int64_t position) {
  const int64_t tokens = WindowTokens(window);
  const int64_t first_cell = window.class_token() ? 1 : 0;
  const int64_t query = position / tokens - first_cell;
  const int64_t key = position % tokens - first_cell;
  int64_t index = 0;
  int64_t offsets = 1;
  int64_t stride = 1;
  for (int axis = window.shape_size() - 1; axis >= 0; --axis) {
    const int64_t length = window.shape(axis);
    const int64_t offset = query / stride % length - key / stride % length;
    index += (offset + length - 1) * offsets;
    offsets *= 2 * length - 1;
    stride *= length;
  }
  if (query >= 0) return key >= 0 ? index : offsets + 1;
  return key >= 0 ? offsets : offsets + 2;
}

class RelativeIndex : public Encoding {
 public:
  explicit RelativeIndex(const v1::RelativeIndexSpec& spec) : spec_(spec) {
    const int exact = spec.log_buckets().buckets() / 2;
    for (int k = 0; k < exact; ++k) {
      ends_.push_back(GeometricMean(spec.log_buckets().max_distance() - 1, k,
                                    exact, exact - 1 - k)
                          .floor);
    }
  }

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override {
    const int64_t size = DtypeSize(dtype);
    for (const double position : positions.coordinates) {
      StoreElement(dtype, Index(static_cast<int64_t>(position)), out);
      out += size;
    }
    return absl::OkStatus();
  }

  int64_t bytes() const override {
    return sizeof(*this) + ends_.size() * sizeof(int64_t);
  }

 private:
  int64_t Index(int64_t position) const {
    if (spec_.has_window()) return WindowIndex(spec_.window(), position);
    if (spec_.has_clipped()) {
      const v1::ClippedDistance& clipped = spec_.clipped();
      return clipped.before() +
             std::clamp<int64_t>(
                 clipped.query_minus_key() ? -position : position,
                 -clipped.before(), clipped.after());
    }
    const int64_t buckets = spec_.log_buckets().buckets();
    const int64_t distance = std::abs(position);
    const int64_t bucket =
        std::min(distance, buckets / 2) +
        (std::lower_bound(ends_.begin(), ends_.end(), distance) -
         ends_.begin());
    return std::min(buckets + (position > 0 ? -bucket : bucket),
                    2 * buckets - 1);
  }

  v1::RelativeIndexSpec spec_;
  std::vector<int64_t>
      ends_;  // The largest distance of each logarithmic bucket.
};

absl::Status CheckRule(const v1::ClippedDistance& clipped) {
  POSENC_RETURN_IF_ERROR(
      CheckInteger("before", clipped.before(), 0, kMaxClippedDistance));
  return CheckInteger("after", clipped.after(), clipped.before() == 0 ? 1 : 0,
                      kMaxClippedDistance);
}

absl::Status CheckRule(const v1::LogBuckets& log) {
  POSENC_RETURN_IF_ERROR(
      CheckInteger("buckets", log.buckets(), 4, kMaxLogBuckets));
  if (log.buckets() % 2 != 0) {
    return InvalidArgument("buckets is ", log.buckets(),
                           "; use an even number");
  }
  return CheckInteger("max_distance", log.max_distance(), log.buckets() / 2 + 2,
                      kMaxPosition);
}

absl::Status CheckRule(const v1::WindowOffsets& window) {
  POSENC_RETURN_IF_ERROR(
      CheckInteger("shape: the number of axes", window.shape_size(), 1, 3));
  for (const int length : window.shape()) {
    POSENC_RETURN_IF_ERROR(
        CheckInteger("shape: a length", length, 1, kMaxWindowCells));
  }
  return CheckInteger("shape: the number of cells",
                      WindowTokens(window) - (window.class_token() ? 1 : 0), 1,
                      kMaxWindowCells);
}

}  // namespace

void SetDefaults(v1::RelativeIndexSpec& /*spec*/) {}

absl::StatusOr<Signature> Normalize(v1::RelativeIndexSpec& spec) {
  Signature signature = {.domain = {.integers_only = true},
                         .integer_valued = true};
  if (spec.has_clipped()) {
    POSENC_RETURN_IF_ERROR(WithPrefix("clipped.", CheckRule(spec.clipped())));
  } else if (spec.has_log_buckets()) {
    POSENC_RETURN_IF_ERROR(
        WithPrefix("log_buckets.", CheckRule(spec.log_buckets())));
  } else if (spec.has_window()) {
    POSENC_RETURN_IF_ERROR(WithPrefix("window.", CheckRule(spec.window())));
    const int64_t tokens = WindowTokens(spec.window());
    signature.domain.length = tokens * tokens;
  } else {
    return InvalidArgument(
        "rule is not set; choose clipped, log_buckets or window");
  }
  return signature;
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(
    const v1::RelativeIndexSpec& spec) {
  return std::make_unique<RelativeIndex>(spec);
}

std::string Summarize(const v1::RelativeIndexSpec& spec) {
  if (spec.has_window()) {
    return absl::StrCat("Relative positions within a window of ",
                        absl::StrJoin(spec.window().shape(), " x "), " cells",
                        spec.window().class_token() ? " and a class token" : "",
                        ". The row at query x ", WindowTokens(spec.window()),
                        " + key is the index of their learned bias.");
  }
  const std::string rule =
      spec.has_clipped()
          ? absl::StrCat(spec.clipped().query_minus_key() ? "negated and " : "",
                         "clipped to the range from -", spec.clipped().before(),
                         " to ", spec.clipped().after())
          : absl::StrCat("exact up to ", spec.log_buckets().buckets() / 2,
                         " either way, and then in buckets that widen "
                         "logarithmically up to ",
                         spec.log_buckets().max_distance());
  return absl::StrCat("Relative distances, ", rule,
                      ". A row is the index of the learned row for key index - "
                      "query index.");
}

}  // namespace posenc
