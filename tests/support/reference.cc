#include "tests/support/reference.h"

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <numbers>
#include <tuple>
#include <utility>

namespace posenc::reference {
namespace {

template <auto kFunction, typename... Arguments>
Big Call(const Arguments&... arguments) {
  Big result;
  kFunction(result.get(), Big(arguments).get()..., MPFR_RNDN);
  return result;
}

Big operator+(const Big& a, const Big& b) { return Call<mpfr_add>(a, b); }
Big operator-(const Big& a, const Big& b) { return Call<mpfr_sub>(a, b); }
Big operator*(const Big& a, const Big& b) { return Call<mpfr_mul>(a, b); }
Big operator/(const Big& a, const Big& b) { return Call<mpfr_div>(a, b); }
bool operator<(const Big& a, const Big& b) {
  return mpfr_less_p(a.get(), b.get()) != 0;
}
Big Pow(const Big& a, const Big& b) { return Call<mpfr_pow>(a, b); }
Big Ln(const Big& x) { return Call<mpfr_log>(x); }
Big TwoPi() { return 2 * Call<mpfr_const_pi>(); }
Big Clamp01(const Big& x) { return x < 0 ? 0 : 1 < x ? 1 : x; }

Big F32(const Big& x) { return Round(x, v1::DTYPE_FLOAT32); }
Big Bf16(const Big& x) { return Round(x, v1::DTYPE_BFLOAT16); }

struct Format {
  int bytes;
  int exponent_bits;
  int fraction_bits;
  int bias() const { return (1 << (exponent_bits - 1)) - 1; }
};

Format FormatOf(v1::Dtype dtype) {
  if (dtype == v1::DTYPE_FLOAT16) return {2, 5, 10};
  if (dtype == v1::DTYPE_BFLOAT16) return {2, 8, 7};
  return dtype == v1::DTYPE_FLOAT32 ? Format{4, 8, 23} : Format{8, 11, 52};
}

double BaseOf(const auto& spec) {
  return spec.has_base() ? spec.base() : 10000;
}

// The first and last pair of YaRN's ramp.
std::pair<Big, Big> YarnRange(const v1::RotarySpec& spec, int r) {
  const v1::YarnScaling& yarn = spec.yarn();
  const auto c = [&](double beta) {
    return r * Ln(yarn.original_length() / (TwoPi() * beta)) /
           (2 * Ln(BaseOf(spec)));
  };
  Big low = c(yarn.has_beta_fast() ? yarn.beta_fast() : 32);
  Big high = c(yarn.has_beta_slow() ? yarn.beta_slow() : 1);
  if (!yarn.has_truncate() || yarn.truncate()) {
    low = Call<mpfr_rint_floor>(low);
    high = Call<mpfr_rint_ceil>(high);
  }
  if (low < 0) low = 0;
  if (r - 1 < high) high = r - 1;
  if (!(low < high) && !(high < low)) high = high + Big(1) / 1000;
  return {low, high};
}

double LongropeFactor(const v1::LongropeScaling& scaling, int i) {
  return (scaling.seq_len() > scaling.original_length()
              ? scaling.long_factors()
              : scaling.short_factors())[i];
}

// The frequency of pair i, whose unscaled one is base^-exponent.
Big ExactFrequency(const v1::RotarySpec& spec, int r, int i,
                   const Big& exponent) {
  if (spec.has_frequencies()) return spec.frequencies().values(i);
  Big base = BaseOf(spec);
  if (spec.has_dynamic()) {
    const Big s = spec.dynamic().factor();
    const int64_t m = spec.dynamic().max_length();
    base = base * Pow(s * std::max(spec.dynamic().seq_len(), m) / m - s + 1,
                      Big(r) / (r - 2));
  }
  const Big f = 1 / Pow(base, exponent);
  if (spec.has_linear()) return f / spec.linear().factor();
  if (spec.has_longrope()) return f / LongropeFactor(spec.longrope(), i);
  if (spec.has_proportional()) {
    const v1::ProportionalScaling& scaling = spec.proportional();
    return i < scaling.turning_pairs()
               ? f / (scaling.has_factor() ? scaling.factor() : 1)
               : 0;
  }
  if (spec.has_llama3()) {
    const v1::Llama3Scaling& scaling = spec.llama3();
    const Big g = Clamp01(
        (scaling.original_length() * f / TwoPi() - scaling.low_freq_factor()) /
        (Big(scaling.high_freq_factor()) - scaling.low_freq_factor()));
    return f * (g + (1 - g) / scaling.factor());
  }
  if (spec.has_yarn()) {
    const auto [low, high] = YarnRange(spec, r);
    const Big g = Clamp01((i - low) / (high - low));
    return f * (1 - g + g / spec.yarn().factor());
  }
  return f;
}

// The same by the steps that docs/reference/numerics.md lists for the float32
// mode.
Big Float32Frequency(const v1::RotarySpec& spec, int r, int i,
                     const Big& exponent) {
  if (spec.has_frequencies()) return F32(spec.frequencies().values(i));
  Big base = F32(BaseOf(spec));
  if (const auto& scaling = spec.dynamic();
      scaling.seq_len() > scaling.max_length()) {
    const Big stretch =
        F32(F32(F32(scaling.factor()) * F32(scaling.seq_len())) /
            F32(scaling.max_length()));
    base = F32(base * F32(Pow(F32(stretch - F32(scaling.factor() - 1)),
                              r / (r - 2.0))));
  }
  const Big power = F32(Pow(base, F32(exponent)));
  const Big f = F32(1 / power);
  if (spec.has_linear()) return F32(f / F32(spec.linear().factor()));
  if (spec.has_longrope()) {
    return F32(1 / F32(F32(LongropeFactor(spec.longrope(), i)) * power));
  }
  if (spec.has_proportional()) {
    const v1::ProportionalScaling& scaling = spec.proportional();
    return i < scaling.turning_pairs()
               ? F32(f / F32(scaling.has_factor() ? scaling.factor() : 1))
               : 0;
  }
  if (spec.has_llama3()) {
    const double length = spec.llama3().original_length();
    const double low = spec.llama3().low_freq_factor();
    const double high = spec.llama3().high_freq_factor();
    const Big s = F32(spec.llama3().factor());
    const Big wavelength = F32(F32(1 / f) * F32(2 * std::numbers::pi));
    if (F32(length / low) < wavelength) return F32(f / s);
    if (wavelength < F32(length / high)) return f;
    const Big g = F32(F32(F32(F32(1 / wavelength) * F32(length)) - F32(low)) /
                      F32(high - low));
    return F32(F32(F32(F32(1 - g) * f) / s) + F32(g * f));
  }
  if (spec.has_yarn()) {
    const auto [low, high] = YarnRange(spec, r);
    const Big keep = F32(1 - Clamp01(F32(F32(i - F32(low)) / F32(high - low))));
    const Big scaled = F32(1 / F32(F32(spec.yarn().factor()) * power));
    return F32(F32(scaled * F32(1 - keep)) + F32(f * keep));
  }
  return f;
}

Big RotaryAmplitude(const v1::RotarySpec& spec) {
  if (spec.has_amplitude()) return spec.amplitude();
  if (const v1::YarnScaling& yarn = spec.yarn(); yarn.factor() > 1) {
    const auto m = [&](double k) { return 1 + k * Ln(yarn.factor()) / 10; };
    return yarn.mscale() != 0 && yarn.mscale_all_dim() != 0
               ? m(yarn.mscale()) / m(yarn.mscale_all_dim())
               : m(1);
  }
  const v1::LongropeScaling& longrope = spec.longrope();
  const bool is_long = longrope.seq_len() > longrope.original_length();
  if (is_long && longrope.has_long_amplitude()) {
    return longrope.long_amplitude();
  }
  if (!is_long && longrope.has_short_amplitude()) {
    return longrope.short_amplitude();
  }
  if (longrope.factor() <= 1) return 1;
  return Call<mpfr_sqrt>(1 + Ln(longrope.factor()) /
                                 Ln(longrope.original_length()));
}

int SetPrecision(int bits) {
  mpfr_set_default_prec(bits);
  return bits;
}

}  // namespace

double Round(const Big& value, v1::Dtype dtype) {
  if (mpfr_zero_p(value.get()) != 0) return 0;
  const Format format = FormatOf(dtype);
  mpfr_t rounded;
  mpfr_init2(rounded, format.fraction_bits + 1);
  const int direction = mpfr_set(rounded, value.get(), MPFR_RNDN);

  const mpfr_exp_t emin = mpfr_get_emin();
  const mpfr_exp_t emax = mpfr_get_emax();
  mpfr_set_emin(2 - format.bias() - format.fraction_bits);
  mpfr_set_emax(format.bias() + 1);
  mpfr_subnormalize(rounded, mpfr_check_range(rounded, direction, MPFR_RNDN),
                    MPFR_RNDN);
  mpfr_set_emin(emin);
  mpfr_set_emax(emax);

  const double result = mpfr_get_d(rounded, MPFR_RNDN);
  mpfr_clear(rounded);
  return result;
}

double Decode(v1::Dtype dtype, const void* elements, int64_t index) {
  const Format format = FormatOf(dtype);
  uint64_t bits = 0;
  std::memcpy(&bits, static_cast<const char*>(elements) + index * format.bytes,
              format.bytes);
  const uint64_t one = uint64_t{1} << format.fraction_bits;
  const int exponent = (bits / one) & (2 * format.bias() + 1);
  const double sign = bits >> (8 * format.bytes - 1) != 0 ? -1 : 1;
  if (exponent == 2 * format.bias() + 1) {
    return bits % one == 0 ? sign * INFINITY : NAN;
  }
  return sign * std::ldexp(bits % one + (exponent > 0 ? one : 0),
                           std::max(exponent, 1) - format.bias() -
                               format.fraction_bits);
}

Evaluator::Evaluator(const v1::EncodingSpec& spec, int bits)
    : spec_(spec), bits_(SetPrecision(bits)), amplitude_(1) {
  if (spec.has_sinusoidal()) AddSinusoidal(spec.sinusoidal());
  if (spec.has_grid()) AddGrid(spec.grid());
  if (spec.has_rotary()) AddRotary(spec.rotary());
}

void Evaluator::AddBlock(int channels, v1::Layout layout, const Big& scale,
                         double base, const Big& steps, int axis,
                         double offset) {
  const int cosines = channels / 2;
  const int sines = channels - cosines;
  for (int i = 0; i < sines; ++i) {
    int sine = 2 * i;
    int cosine = 2 * i + 1;
    if (layout == v1::LAYOUT_SIN_COS) {
      std::tie(sine, cosine) = std::pair(i, sines + i);
    }
    if (layout == v1::LAYOUT_COS_SIN) {
      std::tie(sine, cosine) = std::pair(cosines + i, i);
    }
    pairs_.push_back({scale * Pow(base, -i / steps), width_ + sine,
                      i < cosines ? width_ + cosine : -1, axis, offset});
  }
  width_ += channels;
}

void Evaluator::AddSinusoidal(const v1::SinusoidalSpec& spec) {
  const int channels =
      spec.odd_rule() == v1::ODD_RULE_ZERO ? spec.dim() / 2 * 2 : spec.dim();
  AddBlock(channels, spec.layout(),
           spec.has_position_scale() ? spec.position_scale() : 1, BaseOf(spec),
           Big(channels) / 2 - spec.frequency_shift(), 0,
           spec.position_offset());
  width_ = spec.dim();
  if (spec.has_amplitude()) amplitude_ = spec.amplitude();
}

void Evaluator::AddGrid(const v1::GridSpec& spec) {
  axes_ = spec.axes_size();
  for (int block = 0; block < axes_; ++block) {
    const int index =
        spec.channel_order().empty() ? block : spec.channel_order(block);
    const v1::GridAxis& axis = spec.axes(index);
    Big scale = axis.has_position_scale() ? axis.position_scale() : 1;
    if (axis.has_position_divisor()) scale = scale / axis.position_divisor();
    if (axis.normalize()) {
      scale = scale / (Big(axis.length()) + axis.normalize_epsilon());
    }
    AddBlock(axis.dim(),
             spec.layout() == v1::LAYOUT_UNSPECIFIED ? v1::LAYOUT_SIN_COS
                                                     : spec.layout(),
             scale, BaseOf(spec), axis.dim() / 2.0, index,
             axis.position_offset());
  }
  if (spec.layout() == v1::LAYOUT_SIN_COS_ACROSS_AXES) {
    for (int i = 0; i < width_ / 2; ++i) {
      pairs_[i].sine_channel = i;
      pairs_[i].cosine_channel = width_ / 2 + i;
    }
  }
  if (spec.has_amplitude()) amplitude_ = spec.amplitude();
}

void Evaluator::AddRotary(const v1::RotarySpec& spec) {
  const int r = width_ = spec.has_rotary_dim()
                             ? spec.rotary_dim()
                             : spec.head_dim() - spec.rotary_start();
  const auto& runs = spec.axes().pairs();
  axes_ = std::max(1, runs.size());
  for (int i = 0, axis = 0, j = 0; i < r / 2; ++i, ++j) {
    Big exponent = Big(2 * i) / r;
    if (spec.axes().split() == v1::AXIS_SPLIT_INTERLEAVED) {
      axis = i < axes_ * runs[i % axes_] ? i % axes_ : 0;
    } else if (axes_ > 1) {
      const auto& listed = spec.axes().pair_axes();
      if (listed.empty()) {
        for (; j == runs[axis]; ++axis) j = 0;
      } else {
        axis = listed[i];
        j = std::count(listed.begin(), listed.begin() + i, axis);
      }
      if (spec.axes().split() == v1::AXIS_SPLIT_RESTARTED) {
        exponent = Big(j) / runs[axis];
      }
      if (spec.axes().split() == v1::AXIS_SPLIT_DEALT) {
        exponent = Big(2 * (j * axes_ + axis)) / r;
      }
    }
    pairs_.push_back(
        {spec.compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32
             ? Float32Frequency(spec, r, i, exponent)
             : ExactFrequency(spec, r, i, exponent),
         r / 2 + i, i, axis});
    if (spec.reversed()) {
      pairs_.back().frequency = Big(0) - pairs_.back().frequency;
    }
  }
  amplitude_ = RotaryAmplitude(spec);
}

std::vector<Big> Evaluator::AlibiRow(double position) const {
  const v1::AlibiSpec& spec = spec_.alibi();
  const Big bias = spec.has_max_bias() ? spec.max_bias() : 8;
  int n = 1;
  while (2 * n <= spec.heads()) n *= 2;
  const int end = spec.has_head_count() ? spec.first_head() + spec.head_count()
                                        : spec.heads();
  std::vector<Big> row;
  for (int h = spec.first_head(); h < end; ++h) {
    const Big slope = 1 / Pow(2, h < n ? bias * (h + 1) / n
                                       : bias * (2 * (h - n) + 1) / (2 * n));
    row.push_back(spec.compatibility() == v1::COMPATIBILITY_FALCON_BFLOAT16
                      ? Bf16(Bf16(slope) * Bf16(position))
                      : slope * position);
  }
  return row;
}

std::vector<Big> Evaluator::Row(const std::vector<double>& position) const {
  SetPrecision(bits_);
  if (spec_.has_alibi()) return AlibiRow(position[0]);
  std::vector<Big> row(width_);
  if (const v1::SinusoidalSpec& spec = spec_.sinusoidal();
      spec.has_padding_row()) {
    const Big row_number = Big(position[0]) + spec.position_offset();
    if (mpfr_cmp_si(row_number.get(), spec.padding_row()) == 0) return row;
  }
  Big sine;
  Big cosine;
  for (const Pair& pair : pairs_) {
    const Big x = Big(position[pair.axis]) + pair.offset;
    const Big angle =
        spec_.rotary().compatibility() == v1::COMPATIBILITY_TRANSFORMERS_FLOAT32
            ? F32(F32(x) * pair.frequency)
            : x * pair.frequency;
    mpfr_sin_cos(sine.get(), cosine.get(), angle.get(), MPFR_RNDN);
    mpfr_mul(row[pair.sine_channel].get(), amplitude_.get(), sine.get(),
             MPFR_RNDN);
    if (pair.cosine_channel < 0) continue;
    mpfr_mul(row[pair.cosine_channel].get(), amplitude_.get(), cosine.get(),
             MPFR_RNDN);
  }
  return row;
}

int T5Bucket(bool encoder, int buckets, int64_t max_distance,
             int64_t position) {
  if (encoder) buckets /= 2;
  const int later = encoder && position > 0 ? buckets : 0;
  const int64_t n =
      encoder ? std::abs(position) : std::max<int64_t>(-position, 0);
  const int exact = buckets / 2;
  const int wide = buckets - exact;
  if (n < exact) return later + n;

  SetPrecision(64 * buckets + 64);  // So that each product below is exact.
  int k = wide - 1;
  while (Pow(n, wide) * Pow(exact, k) <
         Pow(max_distance, k) * Pow(exact, wide)) {
    --k;
  }
  return later + exact + k;
}

}  // namespace posenc::reference
