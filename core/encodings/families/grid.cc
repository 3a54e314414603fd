#include "core/encodings/families/grid.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <vector>

#include "absl/strings/str_join.h"
#include "core/base/text.h"
#include "core/encodings/field_checks.h"
#include "core/encodings/position_ids/merge_order.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// The lengths of the axes, or nothing unless each has one.
std::vector<int64_t> Shape(const v1::GridSpec& spec) {
  std::vector<int64_t> shape;
  for (const v1::GridAxis& axis : spec.axes()) {
    if (!axis.has_length()) return {};
    shape.push_back(axis.length());
  }
  return shape;
}

// Otherwise a position that is a single number is a token index.
bool SingleNumbersAreCoordinates(const v1::GridSpec& spec) {
  return spec.axes_size() == 1 && !spec.axes(0).has_length();
}

// Waves at coordinates, or at token indices that it turns into coordinates.
class GridEncoding : public WaveEncoding {
 public:
  GridEncoding(WavePlan plan, v1::GridSpec spec)
      : WaveEncoding(std::move(plan)), spec_(std::move(spec)) {}

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override {
    if (positions.axes > 1) return WaveEncoding::FillAt(positions, dtype, out);

    PositionList cells = {.axes = waves().axes()};
    cells.coordinates.resize(positions.size() * cells.axes);
    for (int64_t row = 0; row < positions.size(); ++row) {
      FindGridCell(spec_, static_cast<int64_t>(positions.coordinates[row]),
                   &cells.coordinates[row * cells.axes]);
    }
    POSENC_RETURN_IF_ERROR(WaveEncoding::FillAt(cells, dtype, out));
    for (int64_t row = 0; row < positions.size(); ++row) {
      if (positions.coordinates[row] < spec_.class_rows()) {
        std::memset(out + row * RowBytes(dtype), 0, RowBytes(dtype));
      }
    }
    return absl::OkStatus();
  }

  absl::Status FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                         std::byte* out) const override {
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): these are not coordinates.
    return Encoding::FillRange(first, count, dtype, out);
  }

 private:
  v1::GridSpec spec_;
};

absl::Status CheckAxis(const v1::GridAxis& axis) {
  POSENC_RETURN_IF_ERROR(CheckPairedWidth("dim", axis.dim()));
  if (axis.has_length()) {
    POSENC_RETURN_IF_ERROR(
        CheckInteger("length", axis.length(), 1, kMaxPosition));
  } else if (axis.normalize()) {
    return InvalidArgument(
        "length is not set, and normalize divides by it; give the grid's "
        "shape");
  }
  POSENC_RETURN_IF_ERROR(CheckFinite("position_scale", axis.position_scale()));
  POSENC_RETURN_IF_ERROR(
      CheckOffset("position_offset", axis.position_offset()));
  POSENC_RETURN_IF_ERROR(
      CheckPositive("position_divisor", axis.position_divisor()));
  if (axis.normalize_epsilon() != 0 && !axis.normalize()) {
    return InvalidArgument("normalize_epsilon is ",
                           FormatReal(axis.normalize_epsilon()),
                           "; set normalize too, or leave it out");
  }
  return CheckReal("normalize_epsilon", axis.normalize_epsilon(), 0, 1);
}

absl::Status NormalizeChannelOrder(v1::GridSpec& spec) {
  std::vector<int> in_order(spec.axes_size());
  std::iota(in_order.begin(), in_order.end(), 0);
  auto& order = *spec.mutable_channel_order();
  if (order.empty()) order.Add(in_order.begin(), in_order.end());
  if (std::is_permutation(order.begin(), order.end(), in_order.begin(),
                          in_order.end())) {
    return absl::OkStatus();
  }
  return InvalidArgument(
      "channel_order is ",
      FormatShape(std::vector<int64_t>(order.begin(), order.end())),
      "; name each of the axes 0 to ", spec.axes_size() - 1, " once");
}

absl::StatusOr<PositionDomain> Domain(const v1::GridSpec& spec) {
  if (SingleNumbersAreCoordinates(spec)) {
    if (spec.class_rows() == 0) return PositionDomain();
    return InvalidArgument("class_rows is ", spec.class_rows(),
                           "; give the axis a length too");
  }
  PositionDomain domain = {.axes = spec.axes_size(),
                           .takes_single_numbers = !Shape(spec).empty(),
                           .integers_only = true};
  if (!domain.takes_single_numbers) return domain;
  int64_t cells = 1;
  for (const int64_t length : Shape(spec)) {
    if (length > (kMaxPosition - spec.class_rows()) / cells) {
      return InvalidArgument("axes have the lengths ", FormatShape(Shape(spec)),
                             "; use a grid of at most 2^53 cells");
    }
    cells *= length;
  }
  domain.length = spec.class_rows() + cells;
  return domain;
}

Real AxisScale(const v1::GridAxis& axis, int bits) {
  Real scale = Real(axis.position_scale(), bits) / axis.position_divisor();
  if (!axis.normalize()) return scale;
  return scale / (Real(axis.length(), bits) + axis.normalize_epsilon());
}

std::string CoordinateInWords(const v1::GridAxis& axis, std::string text) {
  if (axis.position_offset() != 0) {
    text =
        absl::StrCat("(", text, " + ", FormatReal(axis.position_offset()), ")");
  }
  if (axis.position_scale() != 1) {
    absl::StrAppend(&text, " * ", FormatReal(axis.position_scale()));
  }
  if (axis.position_divisor() != 1) {
    absl::StrAppend(&text, " / ", FormatReal(axis.position_divisor()));
  }
  if (axis.normalize()) {
    absl::StrAppend(&text, " / ",
                    FormatReal(axis.length() + axis.normalize_epsilon()));
  }
  return text;
}

}  // namespace

void SetDefaults(v1::GridSpec& spec) {
  spec.set_base(10000);
  spec.set_layout(v1::LAYOUT_SIN_COS);
  spec.set_amplitude(1);
}

void SetDefaults(v1::GridAxis& axis) {
  axis.set_position_scale(1);
  axis.set_position_divisor(1);
}

absl::StatusOr<Signature> Normalize(v1::GridSpec& spec) {
  if (spec.axes().empty() || spec.axes_size() > kMaxAxes) {
    return InvalidArgument("axes has ", spec.axes_size(),
                           " entries; give from 1 to ", kMaxAxes);
  }
  int64_t width = 0;
  for (int i = 0; i < spec.axes_size(); ++i) {
    POSENC_RETURN_IF_ERROR(
        WithPrefix(absl::StrCat("axes[", i, "]."), CheckAxis(spec.axes(i))));
    width += spec.axes(i).dim();
  }
  POSENC_RETURN_IF_ERROR(CheckWidth("axes: the sum of their dims", width));
  POSENC_RETURN_IF_ERROR(NormalizeChannelOrder(spec));
  POSENC_RETURN_IF_ERROR(CheckPositive("base", spec.base()));
  POSENC_RETURN_IF_ERROR(CheckAmplitude("amplitude", spec.amplitude()));
  POSENC_RETURN_IF_ERROR(
      CheckInteger("class_rows", spec.class_rows(), 0, kMaxWidth));
  POSENC_RETURN_IF_ERROR(CheckMergeSize(spec.merge_size(), Shape(spec)));
  if (spec.merge_size() == 1) spec.clear_merge_size();
  POSENC_ASSIGN_OR_RETURN(PositionDomain domain, Domain(spec));
  return Signature{.domain = domain, .row_shape = {width}};
}

Waves WavesOf(const v1::GridSpec& spec) {
  Waves waves = {.offsets = {}};
  for (const v1::GridAxis& axis : spec.axes()) {
    waves.offsets.push_back(axis.position_offset());
  }
  std::vector<int> runs;
  for (const int axis : spec.channel_order()) {
    const int dim = spec.axes(axis).dim();
    waves.bands.push_back({.first_pair = waves.width / 2,
                           .first_channel = waves.width,
                           .channels = dim,
                           .layout = spec.layout()});
    waves.width += dim;
    if (spec.axes_size() > 1) waves.pair_axes.resize(waves.width / 2, axis);
    runs.push_back(dim / 2);
  }
  if (spec.layout() == v1::LAYOUT_SIN_COS_ACROSS_AXES) {
    waves.bands = {{.channels = waves.width, .layout = v1::LAYOUT_SIN_COS}};
  }
  waves.amplitude = [=](int bits) { return Real(spec.amplitude(), bits); };
  waves.frequencies = [=](int first, int count, int bits) {
    return JoinRuns(runs, first, count, [&](int run, int from, int length) {
      return Ladder(AxisScale(spec.axes(spec.channel_order(run)), bits),
                    Real(spec.base(), bits), runs[run], from, length);
    });
  };
  return waves;
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::GridSpec& spec) {
  if (SingleNumbersAreCoordinates(spec)) return PlanWaves(WavesOf(spec));
  return PlanWaves<GridEncoding>(WavesOf(spec), spec);
}

std::string Summarize(const v1::GridSpec& spec) {
  std::vector<std::string> blocks;
  for (const int axis : spec.channel_order()) {
    blocks.push_back(
        absl::StrCat(spec.axes(axis).dim(), " channels of ",
                     CoordinateInWords(spec.axes(axis),
                                       GridAxisName(axis, spec.axes_size()))));
  }
  std::string text =
      absl::StrCat("Sinusoids of base ", FormatReal(spec.base()), " over a ",
                   Shape(spec).empty() ? absl::StrCat(spec.axes_size(), "-D")
                                       : absl::StrJoin(Shape(spec), " x "),
                   " grid: ", absl::StrJoin(blocks, ", then "),
                   spec.layout() == v1::LAYOUT_SIN_COS_ACROSS_AXES
                       ? ". The sines of all axes come before their cosines"
                       : ". Each block has " + LayoutInWords(spec.layout()),
                   ".");
  if (spec.merge_size() > 1) {
    absl::StrAppend(&text, " Tokens run in merge order, in squares of ",
                    spec.merge_size(), " x ", spec.merge_size(), ".");
  }
  if (spec.class_rows() > 0) {
    absl::StrAppend(&text,
                    " Rows of zeros before the first cell: ", spec.class_rows(),
                    ".");
  }
  return text;
}

void ApplyChanges(const WaveChanges& changes, v1::GridSpec& spec) {
  if (changes.base) spec.set_base(*changes.base);
  if (changes.amplitude) spec.set_amplitude(*changes.amplitude);
  if (changes.layout) spec.set_layout(*changes.layout);
  for (int i = 0; i < spec.axes_size(); ++i) {
    v1::GridAxis& axis = *spec.mutable_axes(i);
    if (!changes.offsets.empty()) axis.set_position_offset(changes.offsets[i]);
    if (!changes.position_factors.empty()) {
      axis.set_position_scale(axis.position_scale() *
                              changes.position_factors[i]);
    }
  }
}

bool FindGridCell(const v1::GridSpec& spec, int64_t token, double* cell) {
  int64_t rest = token - spec.class_rows();
  if (rest < 0) return false;
  rest = RowMajorIndex(rest, spec.axes().rbegin()->length(), spec.merge_size());
  for (int axis = spec.axes_size() - 1; axis >= 0; --axis) {
    cell[axis] = rest % spec.axes(axis).length();
    rest /= spec.axes(axis).length();
  }
  return true;
}

std::string GridAxisName(int axis, int axes) {
  if (axes > 3) return absl::StrCat("axis ", axis);
  return {"tyx"[3 - axes + axis]};
}

}  // namespace posenc
