#include "core/engine/calls/plot_header.h"

#include <utility>
#include <vector>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/engine/calls/result.h"
#include "core/inspect/plot/figure.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr int kDefaultPlotWidth = 768;
constexpr int kDefaultPlotHeight = 512;
constexpr int kMinPlotPixels = 128;
constexpr int kMaxPlotPixels = 2048;
constexpr size_t kMaxPlotTextBytes = 500;
constexpr size_t kMaxWordBytes = 64;
constexpr int kMaxWaves = 16;

absl::Status CheckPlotSources(const v1::PlotHeader& header) {
  const std::string kind = "kind is " + v1::PlotKind_Name(header.kind());
  if (header.kind() == v1::PLOT_KIND_ERROR) {
    if (header.has_diagnosis()) return absl::OkStatus();
    return InvalidArgument(kind, "; give a diagnosis that has an error map");
  }
  if (header.kind() == v1::PLOT_KIND_OVERLAY) {
    if (header.has_spec() && header.has_tensor()) return absl::OkStatus();
    return InvalidArgument(kind, "; give a spec, and embeddings as tensor");
  }
  if (header.has_spec() != header.has_tensor()) return absl::OkStatus();
  return InvalidArgument(kind,
                         ", which draws one table; give a spec or a tensor",
                         header.has_spec() ? ", and not both" : "");
}

absl::Status CheckNoIgnoredPlotField(const v1::PlotHeader& header) {
  const v1::PlotKind kind = header.kind();
  const bool error = kind == v1::PLOT_KIND_ERROR;
  const std::pair<const char*, bool> ignored[] = {
      {"spec", error && header.has_spec()},
      {"positions", error && header.has_positions()},
      {"tensor", error && header.has_tensor()},
      {"diagnosis", !error && header.has_diagnosis()},
      {"channels", kind != v1::PLOT_KIND_WAVES && !header.channels().empty()},
      {"scale", kind != v1::PLOT_KIND_OVERLAY && header.has_scale()},
      {"words", kind != v1::PLOT_KIND_OVERLAY && !header.words().empty()}};
  for (const auto& [field, is_ignored] : ignored) {
    if (!is_ignored) continue;
    return InvalidArgument(field, " is set, but ", v1::PlotKind_Name(kind),
                           " has no use for it; leave it out, or choose "
                           "another kind");
  }
  if (!error && !header.has_tensor() && !header.tensor_name().empty()) {
    return InvalidArgument(
        "tensor_name is set, but there is no tensor; leave it out");
  }
  return absl::OkStatus();
}

absl::Status CheckPlotSettings(const v1::PlotHeader& header) {
  for (const auto& [field, pixels] :
       {std::pair("width", header.width()), {"height", header.height()}}) {
    if (pixels >= kMinPlotPixels && pixels <= kMaxPlotPixels) continue;
    return InvalidArgument(field, " is ", pixels, "; use ", kMinPlotPixels,
                           " to ", kMaxPlotPixels, " pixels");
  }
  for (const auto& [field, bytes] :
       {std::pair("title", header.title().size()),
        {"tensor_name", header.tensor_name().size()}}) {
    if (bytes <= kMaxPlotTextBytes) continue;
    return InvalidArgument(field, " has ", bytes, " bytes; use at most ",
                           kMaxPlotTextBytes);
  }
  for (const std::string& word : header.words()) {
    if (word.size() <= kMaxWordBytes) continue;
    return InvalidArgument("words has ", Quote(word), ", of ", word.size(),
                           " bytes; use at most ", kMaxWordBytes, " for each");
  }
  if (header.channels_size() > kMaxWaves) {
    return InvalidArgument("channels has ", header.channels_size(),
                           " entries; choose at most ", kMaxWaves,
                           ", or draw a heatmap");
  }
  if (header.has_limit() && !(header.limit() >= plot::kMinLimit &&
                              header.limit() <= plot::kMaxLimit)) {
    return InvalidArgument("limit is ", FormatReal(header.limit()),
                           "; use a magnitude from 1e-300 to 1e300");
  }
  return CheckScale(header.scale());
}

}  // namespace

absl::StatusOr<v1::PlotHeader> NormalizePlotHeader(v1::PlotHeader header) {
  if (header.kind() == v1::PLOT_KIND_UNSPECIFIED) {
    header.set_kind(v1::PLOT_KIND_HEATMAP);
  }
  if (header.width() == 0) header.set_width(kDefaultPlotWidth);
  if (header.height() == 0) header.set_height(kDefaultPlotHeight);
  POSENC_RETURN_IF_ERROR(CheckNoIgnoredPlotField(header));
  POSENC_RETURN_IF_ERROR(CheckPlotSources(header));
  POSENC_RETURN_IF_ERROR(CheckPlotSettings(header));
  return header;
}

absl::StatusOr<PlottedShape> PlottedShape::Of(const v1::TensorInfo& tensor) {
  POSENC_RETURN_IF_ERROR(WithPrefix("tensor: ", ByteSize(tensor).status()));
  std::vector<int64_t> shape;
  int64_t spare_axes = tensor.shape_size() - 2;
  for (const int64_t length : tensor.shape()) {
    if (length != 1 || spare_axes-- <= 0) shape.push_back(length);
  }
  const bool is_rotary = shape.size() == 3 && shape[1] == 2;
  if (shape.empty() || (shape.size() > 2 && !is_rotary)) {
    return InvalidArgument(
        "tensor has the shape ", FormatShape(tensor.shape()),
        "; use [positions, width] or [positions, 2, pairs], so take one "
        "sequence of a batch, or flatten a grid");
  }
  const PlottedShape result = {
      shape[0], ElementCount(absl::MakeSpan(shape).subspan(1)), is_rotary};
  POSENC_RETURN_IF_ERROR(result.CheckSize("tensor"));
  return result;
}

absl::Status PlottedShape::CheckSize(const std::string& what) const {
  const std::string size =
      absl::StrCat(what, " has ", rows, " positions of width ", width);
  if (rows == 0 || width == 0) {
    return InvalidArgument(size, "; give at least one value to draw");
  }
  if (width > kMaxWidth) {
    return InvalidArgument(size, "; use a width of at most ", kMaxWidth);
  }
  if (rows > kMaxPlottedValues / width) {
    return InvalidArgument(size, ", past a plot's limit of ", kMaxPlottedValues,
                           " values; draw at most ", kMaxPlottedValues / width,
                           " positions");
  }
  return absl::OkStatus();
}

}  // namespace posenc
