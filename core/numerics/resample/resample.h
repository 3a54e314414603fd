// Stretches or shrinks a table of rows, as PyTorch's `interpolate` does.
// docs/reference/store.md gives the formulas.

#ifndef POSENC_CORE_NUMERICS_RESAMPLE_RESAMPLE_H_
#define POSENC_CORE_NUMERICS_RESAMPLE_RESAMPLE_H_

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/stream.h"

namespace posenc {

struct Resampling {
  // The rows that are resampled, before and after: {length} or {height, width}.
  std::vector<int64_t> from;
  std::vector<int64_t> to;

  // Class and offset rows, which come before those and are copied.
  int64_t kept_rows = 0;

  bool cubic = false;  // Otherwise linear.
  bool align_corners = false;
  bool antialias = false;
};

// Computes any rows of a resampled table, in memory that does not grow with the
// table. Each value is summed in double, in a fixed order, and rounded once, so
// its bits depend on neither the machine nor the rows that are asked for with
// it. Immutable, so any number of threads may use one.
class Resampler {
 public:
  // Fails unless `from` and `to` both have one axis or both two, of lengths
  // from 1 on, and neither table has more than kMaxPosition rows.
  static absl::StatusOr<Resampler> Create(Resampling resampling);

  // With the kept rows.
  int64_t source_rows() const;
  int64_t result_rows() const;

  // Writes `count` rows of the result, from `first_row` on, to `out` in the
  // floating-point `dtype`. Fails unless `source` is floating-point, of the
  // shape [source_rows(), width]. It is read in whole rows, mostly forwards.
  absl::Status Fill(TensorSource& source, int64_t first_row, int64_t count,
                    v1::Dtype dtype, std::byte* out) const;

 private:
  explicit Resampler(Resampling resampling)
      : resampling_(std::move(resampling)) {}

  Resampling resampling_;  // Always with two axes.
};

// The whole resampled table, in the dtype of `source`, which must outlive it.
class ResampledSource : public TensorSource {
 public:
  static absl::StatusOr<ResampledSource> Create(TensorSource& source,
                                                Resampling resampling);

  const v1::TensorInfo& info() const override { return info_; }
  absl::Status Read(int64_t offset, MutableByteSpan out) override;

 private:
  ResampledSource(TensorSource& source, Resampler resampler,
                  v1::TensorInfo info)
      : source_(&source),
        resampler_(std::move(resampler)),
        info_(std::move(info)) {}

  TensorSource* source_;
  Resampler resampler_;
  v1::TensorInfo info_;
};

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_RESAMPLE_RESAMPLE_H_
