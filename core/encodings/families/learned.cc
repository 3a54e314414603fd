#include "core/encodings/families/learned.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/numerics/resample/resample.h"
#include "core/numerics/simd/convert.h"
#include "core/store/rules.h"
#include "core/tensor/dtype.h"
#include "core/tensor/role.h"
#include "core/tensor/shared_bytes.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

bool IsRaw(const v1::LearnedSpec& spec) {
  return spec.raw_tensor() != v1::TENSOR_ROLE_UNSPECIFIED;
}

// Which stored rows a spec reads.
struct RowMap {
  // Also fills in the spec's resampling.
  static absl::StatusOr<RowMap> Normalize(v1::LearnedSpec& spec,
                                          const StoredVersion& version) {
    RowMap map;
    map.role = IsRaw(spec) ? spec.raw_tensor() : v1::TENSOR_ROLE_POSITION;
    POSENC_ASSIGN_OR_RETURN(map.stored, version.Find(map.role));
    map.offset = IsRaw(spec) ? 0 : version.rules().offset();
    map.length = map.stored.shape(0) - map.offset;
    if (!spec.has_resampling()) return map;

    POSENC_ASSIGN_OR_RETURN(
        const Resampling resampling,
        NormalizeResampling(version.manifest(), *spec.mutable_resampling()));
    const bool fits = resampling.to.size() == 1
                          ? resampling.to[0] <= resampling.from[0]
                          : resampling.to == resampling.from;
    if (fits) return map;
    POSENC_ASSIGN_OR_RETURN(map.resampler, Resampler::Create(resampling));
    map.length = map.resampler->result_rows() - map.offset;
    return map;
  }

  v1::TensorRole role = v1::TENSOR_ROLE_POSITION;
  v1::TensorInfo stored;
  std::optional<Resampler> resampler;

  // Position p below `length` is the row p + offset, after any resampling.
  int64_t offset = 0;
  int64_t length = 0;
};

class LearnedEncoding : public Encoding {
 public:
  LearnedEncoding(std::shared_ptr<const StoredVersion> version, RowMap map)
      : version_(std::move(version)),
        map_(std::move(map)),
        scattered_(version_->ReadScattered(map_.role)) {}

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override {
    const std::lock_guard lock(mutex_);
    for (const double position : positions.coordinates) {
      POSENC_RETURN_IF_ERROR(
          Fill(*scattered_, static_cast<int64_t>(position), 1, dtype, out));
      out += RowBytes(dtype);
    }
    return absl::OkStatus();
  }

  absl::Status FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                         std::byte* out) const override {
    std::unique_ptr<TensorSource> source = TakeSource(first);
    POSENC_RETURN_IF_ERROR(Fill(*source, first, count, dtype, out));
    // One for resampling holds many blocks, and jumps about anyway.
    if (!map_.resampler.has_value()) {
      const std::lock_guard lock(mutex_);
      idle_sources_[first + count] = std::move(source);
    }
    return absl::OkStatus();
  }

  int64_t bytes() const override { return sizeof(*this); }

 private:
  // If possible, the source that stopped at this position. It reads no block
  // twice, and in a bucket its download is still open.
  std::unique_ptr<TensorSource> TakeSource(int64_t position) const {
    const std::lock_guard lock(mutex_);
    if (idle_sources_.empty()) return version_->Read(map_.role);
    const auto found = idle_sources_.find(position);
    return std::move(idle_sources_
                         .extract(found != idle_sources_.end()
                                      ? found
                                      : idle_sources_.begin())
                         .mapped());
  }

  int64_t RowBytes(v1::Dtype dtype) const {
    return map_.stored.shape(1) * DtypeSize(dtype);
  }

  // Positions past the end repeat the last row. They get here only with
  // PAST_END_CLAMP.
  absl::Status Fill(TensorSource& source, int64_t first, int64_t count,
                    v1::Dtype dtype, std::byte* out) const {
    first = std::min(first, map_.length - 1);
    const int64_t distinct = std::min(count, map_.length - first);
    const v1::Dtype stored = map_.stored.dtype();
    if (dtype == stored) {
      POSENC_RETURN_IF_ERROR(ReadAsStored(source, first, distinct, out));
    } else {
      Buffer rows(distinct * RowBytes(stored));
      POSENC_RETURN_IF_ERROR(
          ReadAsStored(source, first, distinct, rows.data()));
      ConvertValues(rows.span(), stored, dtype, out);
    }
    const int64_t size = RowBytes(dtype);
    for (int64_t row = distinct; row < count; ++row) {
      std::memcpy(out + row * size, out + (distinct - 1) * size, size);
    }
    return absl::OkStatus();
  }

  // Interpolated rows are rounded to the stored dtype first, so that they equal
  // the rows of a resized version.
  absl::Status ReadAsStored(TensorSource& source, int64_t first, int64_t count,
                            std::byte* out) const {
    const int64_t row = first + map_.offset;
    const v1::Dtype dtype = map_.stored.dtype();
    if (map_.resampler.has_value()) {
      return map_.resampler->Fill(source, row, count, dtype, out);
    }
    return source.Read(row * RowBytes(dtype),
                       MutableByteSpan(out, count * RowBytes(dtype)));
  }

  std::shared_ptr<const StoredVersion> version_;
  RowMap map_;

  // Each call has its own plan, so the lock is not contended.
  mutable std::mutex mutex_;  // Guards the sources.
  std::unique_ptr<TensorSource> scattered_;

  // By the position after the last that each has read.
  mutable std::map<int64_t, std::unique_ptr<TensorSource>> idle_sources_;
};

absl::Status CheckSettings(const v1::LearnedSpec& spec,
                           const StoredVersion& version) {
  if (!spec.digest().empty() && spec.digest() != version.info().digest()) {
    return absl::AbortedError(absl::StrCat(
        "digest is ", Quote(spec.digest()), ", but here ", version.label(),
        " has ", version.info().digest(),
        "; use the store that the spec came from, or leave the digest out"));
  }
  const bool interpolates = spec.past_end() == v1::PAST_END_INTERPOLATE;
  if (interpolates != spec.has_resampling()) {
    return InvalidArgument(
        "resampling is ", interpolates ? "not set" : "set",
        "; give it with PAST_END_INTERPOLATE, and only then");
  }
  if (interpolates && IsRaw(spec)) {
    return InvalidArgument(
        "raw_tensor is set; leave it out to interpolate the position tensor");
  }
  return absl::OkStatus();
}

}  // namespace

void SetDefaults(v1::LearnedSpec& spec) {
  spec.set_past_end(v1::PAST_END_REFUSE);
}

absl::StatusOr<Signature> Normalize(v1::LearnedSpec& spec,
                                    const StoredVersion& version) {
  POSENC_RETURN_IF_ERROR(CheckSettings(spec, version));
  POSENC_ASSIGN_OR_RETURN(const RowMap map, RowMap::Normalize(spec, version));
  spec.set_name(version.info().name());
  spec.set_version(version.info().version());
  spec.set_digest(version.info().digest());
  return Signature{
      .domain = {.integers_only = true,
                 .length = map.length,
                 .clamps = spec.past_end() == v1::PAST_END_CLAMP,
                 .truncates = spec.past_end() == v1::PAST_END_TRUNCATE,
                 .other_fixes =
                     IsRaw(spec) ? ""
                     : spec.past_end() == v1::PAST_END_TRUNCATE
                         ? ", resize the table, or choose another past_end"
                         : ", resize the table, or set past_end"},
      .row_shape = {map.stored.shape(1)},
      .is_stored = true};
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(
    const v1::LearnedSpec& spec, std::shared_ptr<const StoredVersion> version) {
  v1::LearnedSpec normalized = spec;
  POSENC_ASSIGN_OR_RETURN(RowMap map, RowMap::Normalize(normalized, *version));
  return std::make_unique<LearnedEncoding>(std::move(version), std::move(map));
}

std::string Summarize(const v1::LearnedSpec& spec,
                      const StoredVersion& version) {
  v1::LearnedSpec normalized = spec;
  const RowMap map = *RowMap::Normalize(normalized, version);
  std::string text =
      absl::StrCat(IsRaw(spec) ? "The raw " : "The learned ",
                   RoleName(map.role), " tensor of ", version.label(),
                   ", stored as ", FormatTensorInfo(map.stored), ".");
  if (map.offset != 0) {
    absl::StrAppend(&text, " Position p reads row p + ", map.offset, ".");
  }
  if (const v1::RowRules& rules = version.rules();
      !IsRaw(spec) && !rules.grid().empty()) {
    absl::StrAppend(&text, " Its grid of ", absl::StrJoin(rules.grid(), "x"),
                    " begins at position ", rules.class_rows(), ".");
  }
  if (map.resampler.has_value()) {
    absl::StrAppend(&text, " It is stretched to ",
                    DescribeResampling(spec.resampling()), ".");
  }
  absl::string_view past_end = "are refused";
  if (spec.past_end() == v1::PAST_END_CLAMP) past_end = "get the last row";
  if (spec.past_end() == v1::PAST_END_TRUNCATE) past_end = "are dropped";
  return absl::StrCat(text, " Positions from ", map.length, " on ", past_end,
                      ".");
}

}  // namespace posenc
