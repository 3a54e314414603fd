#include "core/encodings/families/wave_encoding.h"

#include <vector>

#include "core/numerics/exact/rounding.h"
#include "core/tensor/dtype.h"

namespace posenc {

absl::Status WaveEncoding::FillAt(const PositionList& positions,
                                  v1::Dtype dtype, std::byte* out) const {
  if (positions.axes == waves().axes()) {
    plan_.FillAt(positions.coordinates, dtype, out);
    return absl::OkStatus();
  }
  std::vector<double> repeated;
  for (const double position : positions.coordinates) {
    repeated.insert(repeated.end(), waves().axes(), position);
  }
  plan_.FillAt(repeated, dtype, out);
  return absl::OkStatus();
}

absl::Status WaveEncoding::FillRange(int64_t first, int64_t count,
                                     v1::Dtype dtype, std::byte* out) const {
  plan_.FillRange(first, count, dtype, out);
  return absl::OkStatus();
}

void WaveEncoding::Describe(v1::EncodingDescription& description) const {
  constexpr int kBits = 64 + kGuardBits;
  v1::WaveDescription& out = *description.mutable_waves();
  if (!waves().bands.empty()) out.set_layout(waves().bands.front().layout);
  out.set_amplitude(waves().amplitude(kBits).ToDouble());
  const Real turn = 2 * Real::Pi(kBits);
  for (const Real& frequency : waves().frequencies(0, waves().pairs(), kBits)) {
    out.add_frequencies(frequency.ToDouble());
    out.add_wavelengths(Abs(turn / frequency).ToDouble());
  }
  out.mutable_pair_axes()->Add(waves().pair_axes.begin(),
                               waves().pair_axes.end());
}

int64_t WaveEncoding::RowBytes(v1::Dtype dtype) const {
  return waves().width * DtypeSize(dtype);
}

std::string LayoutInWords(v1::Layout layout) {
  if (layout == v1::LAYOUT_SIN_COS) return "all sines and then all cosines";
  if (layout == v1::LAYOUT_COS_SIN) return "all cosines and then all sines";
  return "sines and cosines interleaved";
}

}  // namespace posenc
