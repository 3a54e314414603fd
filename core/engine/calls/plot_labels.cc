#include "core/engine/calls/plot_labels.h"

#include <algorithm>
#include <cmath>

#include "core/base/status.h"
#include "core/encodings/checked_spec.h"
#include "core/inspect/plot/numbers.h"

namespace posenc {
namespace {

// Such as ": sine, wavelength 628", for the families whose row is one band of
// waves.
std::string DescribeWave(const v1::EncodingDescription& encoding, int64_t width,
                         int64_t channel) {
  const v1::WaveDescription& waves = encoding.waves();
  const int64_t pairs = waves.wavelengths_size();
  if (encoding.spec().has_grid() || 2 * pairs != width) return "";
  const bool interleaved = waves.layout() == v1::LAYOUT_INTERLEAVED;
  const bool second = interleaved ? channel % 2 == 1 : channel >= pairs;
  const bool sine = second == (waves.layout() == v1::LAYOUT_COS_SIN);
  const double wavelength =
      waves.wavelengths(interleaved ? channel / 2 : channel % pairs);
  return absl::StrCat(sine ? ": sine, " : ": cosine, ",
                      std::isfinite(wavelength)
                          ? "wavelength " + plot::FormatValue(wavelength)
                          : "constant");
}

// Where the second half of a row repeats the first's wavelengths, they come
// from the first. Where sines and cosines alternate, they are sines.
std::vector<int64_t> SpreadChannels(const PlottedShape& shape,
                                    const v1::EncodingDescription& encoding) {
  constexpr int64_t kCount = 6;
  const bool interleaved = encoding.waves().layout() == v1::LAYOUT_INTERLEAVED;
  const bool halves =
      shape.is_rotary || (encoding.spec().has_sinusoidal() && !interleaved);
  const int64_t span = halves ? std::max(shape.width / 2, kCount) : shape.width;
  const int64_t stride = !halves && span >= 2 * kCount ? 2 : 1;
  const int64_t count = std::min(shape.width, kCount);
  std::vector<int64_t> channels(count);
  for (int64_t i = 0; i < count; ++i) {
    channels[i] =
        shape.width <= kCount ? i : i * span / stride / count * stride;
  }
  return channels;
}

}  // namespace

plot::Axis PlotRows(const v1::EncodingSpec& spec,
                    const v1::Positions& positions, int64_t count) {
  const bool listed = positions.has_integers() || positions.has_reals();
  plot::Axis axis = plot::Axis::Of(
      spec.has_grid() && !listed && spec.grid().axes(0).has_length()
          ? "token"
          : "position",
      count);
  if (spec.relative_index().has_window()) {
    axis.title = "query × tokens + key";
  } else if (IsAttentionBias(spec)) {
    axis.noun = "distance";
    axis.title = "key index − query index";
  }
  if (listed) axis.title += ", as listed";
  axis.Label(positions);
  return axis;
}

plot::Axis PlotColumns(const v1::EncodingSpec& spec,
                       const PlottedShape& shape) {
  plot::Axis axis =
      plot::Axis::Of(spec.has_alibi() ? "head" : "channel", shape.width);
  axis.first = spec.alibi().first_head();
  if (shape.is_rotary) axis.title = "channel: cosines, then sines";
  return axis;
}

std::string PlotValueName(const v1::EncodingSpec& spec) {
  if (spec.has_alibi()) return "attention bias";
  if (spec.has_relative_index()) return "index";
  return spec.has_t5_buckets() ? "bucket" : "value";
}

std::string PlotTitle(const v1::PlotHeader& header) {
  if (!header.title().empty()) return header.title();
  switch (header.kind()) {
    case v1::PLOT_KIND_WAVES:
      return "Values along the positions";
    case v1::PLOT_KIND_SIMILARITY:
      return "Similarity between positions";
    case v1::PLOT_KIND_OVERLAY:
      return "Embeddings and their positional encoding";
    case v1::PLOT_KIND_ERROR:
      return "Difference from the expected values";
    case v1::PLOT_KIND_HEATMAP:
      return header.has_spec() ? "Positional encoding" : "Table of values";
    default:
      return v1::PlotKind_Name(header.kind());
  }
}

absl::StatusOr<std::vector<plot::Wave>> ChooseWaves(
    const v1::PlotHeader& header, const PlottedShape& shape,
    const v1::EncodingDescription& encoding) {
  std::vector<int64_t> channels(header.channels().begin(),
                                header.channels().end());
  if (channels.empty()) channels = SpreadChannels(shape, encoding);
  const plot::Axis columns = PlotColumns(encoding.spec(), shape);
  std::vector<plot::Wave> waves;
  for (const int64_t channel : channels) {
    if (channel < 0 || channel >= shape.width) {
      return InvalidArgument("channels has ", channel, ", but the width is ",
                             shape.width, "; use channels from 0 to ",
                             shape.width - 1);
    }

    waves.push_back(
        {channel, columns.NameOf(channel) +
                      DescribeWave(encoding, shape.width, channel)});
  }
  // An index is one number, with no channels to tell apart.
  if (HoldsIndices(encoding.spec())) waves = {{0, ""}};
  return waves;
}

}  // namespace posenc
