#include "core/numerics/resample/resample.h"

#include <algorithm>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/numerics/resample/taps.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// The rows of a source as doubles. Neighbouring outputs share most of their
// taps, so the last few rows are kept.
class RecentRows {
 public:
  explicit RecentRows(TensorSource& source)
      : source_(source),
        bytes_(source.info().shape(1) * DtypeSize(source.info().dtype())),
        slots_(kSlots) {}

  // Valid until the next call.
  absl::StatusOr<const double*> Get(int64_t row) {
    auto slot = std::find_if(slots_.begin(), slots_.end(),
                             [row](const Slot& s) { return s.row == row; });
    if (slot != slots_.end()) return slot->values.data();

    POSENC_RETURN_IF_ERROR(
        source_.Read(row * bytes_.size(), AsMutableBytes(bytes_)));
    const v1::Dtype dtype = source_.info().dtype();
    const int64_t size = DtypeSize(dtype);
    slot = slots_.begin() + reads_++ % kSlots;
    slot->row = row;
    slot->values.resize(bytes_.size() / size);
    for (size_t i = 0; i < slot->values.size(); ++i) {
      slot->values[i] = ElementAsDouble(dtype, &bytes_[i * size]);
    }
    return slot->values.data();
  }

 private:
  // More than the 4 x 4 taps of a bicubic output.
  static constexpr int kSlots = 32;

  struct Slot {
    int64_t row = -1;
    std::vector<double> values;
  };

  TensorSource& source_;
  std::vector<std::byte> bytes_;
  std::vector<Slot> slots_;
  int64_t reads_ = 0;
};

// Computes the row of the result that has this number.
absl::Status SumTaps(const Resampling& r, int64_t row, RecentRows& source,
                     std::vector<double>& sums) {
  // -0 is the identity of addition, so a single tap is copied bit for bit.
  std::fill(sums.begin(), sums.end(), -0.0);
  const auto add = [&](int64_t source_row, double weight) -> absl::Status {
    if (weight == 0) return absl::OkStatus();
    POSENC_ASSIGN_OR_RETURN(const double* values, source.Get(source_row));
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += weight * values[i];
    return absl::OkStatus();
  };
  if (row < r.kept_rows) return add(row, 1);

  const int64_t cell = row - r.kept_rows;
  const Taps down({r.from[0], r.to[0], r.cubic, r.align_corners, r.antialias},
                  cell / r.to[1]);
  const Taps across({r.from[1], r.to[1], r.cubic, r.align_corners, r.antialias},
                    cell % r.to[1]);
  for (int64_t y = down.first(); y <= down.last(); ++y) {
    const int64_t line = r.kept_rows + down.SampleOf(y) * r.from[1];
    for (int64_t x = across.first(); x <= across.last(); ++x) {
      POSENC_RETURN_IF_ERROR(add(line + across.SampleOf(x),
                                 down.WeightOf(y) * across.WeightOf(x)));
    }
  }
  return absl::OkStatus();
}

bool IsValidShape(const std::vector<int64_t>& shape, int64_t kept_rows) {
  if (kept_rows < 0) return false;
  int64_t room = kMaxPosition - kept_rows;
  for (const int64_t length : shape) {
    if (length < 1 || length > room) return false;
    room /= length;
  }
  return true;
}

absl::Status CheckSource(const v1::TensorInfo& source, int64_t rows) {
  if (IsFloat(source.dtype()) && source.shape_size() == 2 &&
      source.shape(0) == rows && source.shape(1) > 0) {
    return absl::OkStatus();
  }
  return InvalidArgument("the table is ", FormatTensorInfo(source),
                         "; resampling it needs ", rows,
                         " rows of floating-point values");
}

}  // namespace

absl::StatusOr<Resampler> Resampler::Create(Resampling resampling) {
  auto& [from, to, kept_rows, cubic, align_corners, antialias] = resampling;
  const std::string problem = absl::StrCat(
      "cannot resample ", FormatShape(from), " to ", FormatShape(to));
  if (from.size() != to.size() || from.empty() || from.size() > 2) {
    return InvalidArgument(problem,
                           "; give a length for a sequence, and a height and a "
                           "width for a grid");
  }
  if (!IsValidShape(from, kept_rows) || !IsValidShape(to, kept_rows)) {
    return InvalidArgument(problem, " after ", kept_rows,
                           " kept rows; use lengths from 1 on, and at most "
                           "2^53 rows in all");
  }
  if (from.size() == 1) {
    from.insert(from.begin(), 1);
    to.insert(to.begin(), 1);
  }
  return Resampler(std::move(resampling));
}

int64_t Resampler::source_rows() const {
  return resampling_.kept_rows + ElementCount(resampling_.from);
}

int64_t Resampler::result_rows() const {
  return resampling_.kept_rows + ElementCount(resampling_.to);
}

absl::Status Resampler::Fill(TensorSource& source, int64_t first_row,
                             int64_t count, v1::Dtype dtype,
                             std::byte* out) const {
  POSENC_RETURN_IF_ERROR(CheckSource(source.info(), source_rows()));
  RecentRows rows(source);
  std::vector<double> sums(source.info().shape(1));
  const int64_t size = DtypeSize(dtype);
  for (int64_t row = first_row; row < first_row + count; ++row) {
    POSENC_RETURN_IF_ERROR(SumTaps(resampling_, row, rows, sums));
    for (const double sum : sums) {
      StoreElement(dtype, sum, out);
      out += size;
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<ResampledSource> ResampledSource::Create(TensorSource& source,
                                                        Resampling resampling) {
  POSENC_ASSIGN_OR_RETURN(Resampler resampler,
                          Resampler::Create(std::move(resampling)));
  POSENC_RETURN_IF_ERROR(CheckSource(source.info(), resampler.source_rows()));
  v1::TensorInfo info = source.info();
  info.set_shape(0, resampler.result_rows());
  POSENC_RETURN_IF_ERROR(ByteSize(info).status());
  return ResampledSource(source, std::move(resampler), std::move(info));
}

absl::Status ResampledSource::Read(int64_t offset, MutableByteSpan out) {
  const int64_t row_bytes = info_.shape(1) * DtypeSize(info_.dtype());
  const int64_t first = offset / row_bytes;
  const int64_t end = (offset + std::ssize(out) + row_bytes - 1) / row_bytes;
  std::vector<std::byte> rows((end - first) * row_bytes);
  POSENC_RETURN_IF_ERROR(resampler_.Fill(*source_, first, end - first,
                                         info_.dtype(), rows.data()));
  std::copy_n(rows.begin() + offset % row_bytes, out.size(), out.begin());
  return absl::OkStatus();
}

}  // namespace posenc
