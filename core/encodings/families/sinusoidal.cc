#include "core/encodings/families/sinusoidal.h"

#include <cstring>
#include <optional>

#include "core/base/text.h"
#include "core/encodings/field_checks.h"

namespace posenc {
namespace {

// The channels that hold a sine or a cosine.
int WaveChannels(const v1::SinusoidalSpec& spec) {
  return spec.dim() -
         (spec.odd_rule() == v1::ODD_RULE_ZERO ? spec.dim() % 2 : 0);
}

// The position of the padding row, unless no double is exactly there.
std::optional<double> PaddingPosition(const v1::SinusoidalSpec& spec) {
  if (!spec.has_padding_row()) return std::nullopt;
  const Real position =
      Real(static_cast<double>(spec.padding_row())) - spec.position_offset();
  if (!position.exact()) return std::nullopt;
  return position.ToDouble();
}

// Waves with a row of zeros at one position.
class PaddedEncoding : public WaveEncoding {
 public:
  PaddedEncoding(WavePlan plan, double padding)
      : WaveEncoding(std::move(plan)), padding_(padding) {}

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override {
    POSENC_RETURN_IF_ERROR(WaveEncoding::FillAt(positions, dtype, out));
    for (int64_t row = 0; row < positions.size(); ++row) {
      if (positions.coordinates[row] == padding_) Clear(row, dtype, out);
    }
    return absl::OkStatus();
  }

  absl::Status FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                         std::byte* out) const override {
    POSENC_RETURN_IF_ERROR(WaveEncoding::FillRange(first, count, dtype, out));
    const auto padding = static_cast<int64_t>(padding_);
    if (padding == padding_ && padding >= first && padding - first < count) {
      Clear(padding - first, dtype, out);
    }
    return absl::OkStatus();
  }

 private:
  void Clear(int64_t row, v1::Dtype dtype, std::byte* out) const {
    std::memset(out + row * RowBytes(dtype), 0, RowBytes(dtype));
  }

  double padding_;
};

}  // namespace

void SetDefaults(v1::SinusoidalSpec& spec) {
  spec.set_base(10000);
  spec.set_layout(v1::LAYOUT_INTERLEAVED);
  spec.set_position_scale(1);
  spec.set_amplitude(1);
  spec.set_odd_rule(v1::ODD_RULE_EXTRA_SINE);
}

absl::StatusOr<Signature> Normalize(v1::SinusoidalSpec& spec) {
  if (spec.layout() == v1::LAYOUT_SIN_COS_ACROSS_AXES) {
    return InvalidArgument(
        "layout is sin_cos_across_axes, which is for grids; use sin_cos");
  }
  POSENC_RETURN_IF_ERROR(CheckWidth("dim", spec.dim()));
  POSENC_RETURN_IF_ERROR(CheckPositive("base", spec.base()));
  POSENC_RETURN_IF_ERROR(
      CheckFinite("frequency_shift", spec.frequency_shift()));
  POSENC_RETURN_IF_ERROR(CheckFinite("position_scale", spec.position_scale()));
  POSENC_RETURN_IF_ERROR(
      CheckOffset("position_offset", spec.position_offset()));
  POSENC_RETURN_IF_ERROR(CheckAmplitude("amplitude", spec.amplitude()));
  POSENC_RETURN_IF_ERROR(CheckInteger("padding_row", spec.padding_row(),
                                      -kMaxPosition, kMaxPosition));
  const double half = WaveChannels(spec) / 2.0;
  if (half > 0 && spec.frequency_shift() >= half) {
    return InvalidArgument("frequency_shift is ",
                           FormatReal(spec.frequency_shift()), ", and dim ",
                           spec.dim(), " needs one below ", FormatReal(half),
                           "; lower the shift or widen the row");
  }
  return Signature{.row_shape = {spec.dim()}};
}

Waves WavesOf(const v1::SinusoidalSpec& spec) {
  return {
      .width = spec.dim(),
      .bands = {{.channels = WaveChannels(spec), .layout = spec.layout()}},
      .offsets = {spec.position_offset()},
      .amplitude = [=](int bits) { return Real(spec.amplitude(), bits); },
      .frequencies =
          [=](int first, int count, int bits) {
            const Real half(WaveChannels(spec) / 2.0, bits);
            return Ladder(spec.position_scale(), Real(spec.base(), bits),
                          half - spec.frequency_shift(), first, count);
          },
  };
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::SinusoidalSpec& spec) {
  if (const std::optional<double> padding = PaddingPosition(spec)) {
    return PlanWaves<PaddedEncoding>(WavesOf(spec), *padding);
  }
  return PlanWaves(WavesOf(spec));
}

std::string Summarize(const v1::SinusoidalSpec& spec) {
  std::string text = absl::StrCat("A sinusoidal encoding of width ", spec.dim(),
                                  " and base ", FormatReal(spec.base()),
                                  ", with ", LayoutInWords(spec.layout()), ".");
  if (spec.frequency_shift() != 0) {
    absl::StrAppend(&text, " Its frequencies are spaced with a shift of ",
                    FormatReal(spec.frequency_shift()), ".");
  }
  if (spec.position_offset() != 0) {
    absl::StrAppend(&text, " Positions are offset by ",
                    FormatReal(spec.position_offset()), ".");
  }
  if (spec.position_scale() != 1) {
    absl::StrAppend(&text, " Angles are multiplied by ",
                    FormatReal(spec.position_scale()), ".");
  }
  if (spec.dim() % 2 == 1) {
    absl::StrAppend(&text, spec.odd_rule() == v1::ODD_RULE_ZERO
                               ? " The last channel is zero."
                               : " The last pair has no cosine.");
  }
  if (const std::optional<double> padding = PaddingPosition(spec)) {
    absl::StrAppend(&text, " Position ", FormatReal(*padding),
                    " is the padding row, all zeros.");
  }
  return text;
}

void ApplyChanges(const WaveChanges& changes, v1::SinusoidalSpec& spec) {
  if (changes.base) spec.set_base(*changes.base);
  if (changes.amplitude) spec.set_amplitude(*changes.amplitude);
  if (changes.layout) spec.set_layout(*changes.layout);
  if (!changes.offsets.empty()) spec.set_position_offset(changes.offsets[0]);
  if (!changes.position_factors.empty()) {
    spec.set_position_scale(spec.position_scale() *
                            changes.position_factors[0]);
  }
}

}  // namespace posenc
