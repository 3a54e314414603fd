#include "core/store/initial_values.h"

#include <cmath>
#include <numbers>
#include <utility>

#include "core/base/split_mix.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

class FilledSource : public TensorSource {
 public:
  FilledSource(v1::TensorInfo info, RowFiller fill)
      : info_(std::move(info)), fill_(std::move(fill)) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    return fill_(offset / (info_.shape(1) * DtypeSize(info_.dtype())), out);
  }

 private:
  v1::TensorInfo info_;
  RowFiller fill_;
};

// Computes ln x with basic arithmetic only, because libm's last bit differs
// between machines. With x = m 2^e and m near 1, ln m = 2 atanh z for z = (m -
// 1) / (m + 1). Then z^2 < 0.03, so the terms that are left out come to less
// than 1e-18.
double Logarithm(double x) {
  int exponent = 0;
  double m = std::frexp(x, &exponent);
  if (m < std::numbers::sqrt2 / 2) {
    m *= 2;
    --exponent;
  }
  const double z = (m - 1) / (m + 1);
  double series = 0;
#pragma GCC unroll 11
  for (int n = 21; n > 0; n -= 2) series = series * (z * z) + 1.0 / n;
  return exponent * std::numbers::ln2 + 2 * z * series;
}

// Marsaglia's polar method, on a stream of its own for each element.
double StandardNormal(uint64_t seed, int64_t element) {
  const uint64_t stream = SplitMix64(seed, element);
  const auto uniform = [&](uint64_t draw) {
    return static_cast<double>(SplitMix64(stream, draw) >> 11) * 0x1p-52 - 1;
  };
  for (uint64_t draw = 0;; draw += 2) {
    const double u = uniform(draw);
    const double v = uniform(draw + 1);
    const double s = u * u + v * v;
    if (s > 0 && s < 1) return u * std::sqrt(-2 * Logarithm(s) / s);
  }
}

}  // namespace

std::unique_ptr<TensorSource> FilledTensor(v1::TensorInfo info,
                                           RowFiller fill) {
  return std::make_unique<FilledSource>(std::move(info), std::move(fill));
}

std::unique_ptr<TensorSource> NormalTensor(const v1::TensorInfo& info,
                                           uint64_t seed, double stddev) {
  return FilledTensor(info, [=](int64_t first_row, MutableByteSpan out) {
    const int64_t size = DtypeSize(info.dtype());
    int64_t element = first_row * info.shape(1);
    for (size_t at = 0; at < out.size(); at += size) {
      StoreElement(info.dtype(), stddev * StandardNormal(seed, element++),
                   &out[at]);
    }
    return absl::OkStatus();
  });
}

}  // namespace posenc
