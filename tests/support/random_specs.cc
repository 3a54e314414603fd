#include "tests/support/random_specs.h"

#include <algorithm>
#include <cmath>

namespace posenc {

int64_t RandomSpecs::Integer(int64_t low, int64_t high) {
  return low + static_cast<int64_t>(engine_() % (high - low + 1));
}

double RandomSpecs::Magnitude(int low, int high) {
  const auto significand =
      static_cast<double>(engine_() >> 11 | uint64_t{1} << 52);
  return std::ldexp(significand, Integer(low, high - 1) - 52);
}

double RandomSpecs::Signed(int low, int high) {
  const double magnitude = Magnitude(low, high);
  return OneIn(4) ? -magnitude : magnitude;
}

int64_t RandomSpecs::IntegerPosition(int64_t count) {
  constexpr int64_t kLimit = int64_t{1} << 53;
  const auto position = static_cast<int64_t>(Signed(-2, 54));
  return std::clamp(position, -kLimit, kLimit - count + 1);
}

double RandomSpecs::RealPosition() { return Signed(-30, 53); }

v1::EncodingSpec RandomSpecs::Sinusoidal(int max_dim) {
  v1::EncodingSpec any;
  v1::SinusoidalSpec& spec = *any.mutable_sinusoidal();
  spec.set_dim(Integer(1, max_dim));
  if (OneIn(2)) {
    spec.set_base(OneIn(4) ? Magnitude(-4, 100) : Integer(2, 1000000));
  }
  spec.set_layout(static_cast<v1::Layout>(Integer(0, 3)));
  spec.set_odd_rule(static_cast<v1::OddRule>(Integer(0, 2)));
  if (spec.dim() >= 6 && OneIn(3)) {
    spec.set_frequency_shift(OneIn(2) ? 1 : Signed(-3, 0));
  }
  if (OneIn(3)) spec.set_position_scale(Signed(-30, 20));
  if (OneIn(3)) {
    spec.set_position_offset(OneIn(2) ? Integer(-3, 3) : RealPosition());
  }
  if (OneIn(3)) {
    spec.set_amplitude(OneIn(2) ? Signed(-3, 3) : Signed(-160, 160));
  }
  if (OneIn(4)) spec.set_padding_row(Integer(0, 3));
  return any;
}

v1::EncodingSpec RandomSpecs::Grid() {
  v1::EncodingSpec any;
  v1::GridSpec& spec = *any.mutable_grid();
  const int axes = Integer(2, 5);
  const int first = Integer(0, axes - 1);
  for (int i = 0; i < axes; ++i) {
    spec.add_channel_order((first + i) % axes);
    v1::GridAxis& axis = *spec.add_axes();
    axis.set_dim(2 * Integer(1, 12));
    axis.set_length(Integer(1, 9));
    if (OneIn(2)) axis.set_position_scale(Signed(-4, 5));
    if (OneIn(2)) axis.set_position_offset(OneIn(2) ? 1 : Signed(-4, 4));
    if (OneIn(2)) axis.set_position_divisor(Magnitude(-2, 2));
    axis.set_normalize(OneIn(2));
    if (axis.normalize() && OneIn(2)) axis.set_normalize_epsilon(1e-6);
  }
  if (OneIn(2)) spec.set_base(Magnitude(1, 20));
  if (OneIn(3)) spec.set_amplitude(Signed(-3, 3));
  spec.set_layout(static_cast<v1::Layout>(Integer(0, 4)));
  spec.set_class_rows(Integer(0, 2));
  return any;
}

void RandomSpecs::AddScaling(int pairs, v1::RotarySpec& spec) {
  const double factor = OneIn(2) ? Integer(1, 64) : Magnitude(-1, 7);
  const int64_t length = Integer(16, 40000);
  const int64_t seq_len = Integer(1, 3 * length);
  const int64_t kind = Integer(0, 7);
  if (kind == 1) {
    spec.mutable_linear()->set_factor(factor);
  } else if (kind == 2) {
    spec.mutable_dynamic()->set_factor(factor);
    spec.mutable_dynamic()->set_max_length(length);
    spec.mutable_dynamic()->set_seq_len(seq_len);
  } else if (kind == 3) {
    v1::Llama3Scaling& llama3 = *spec.mutable_llama3();
    llama3.set_factor(factor);
    llama3.set_original_length(length);
    llama3.set_low_freq_factor(Magnitude(-1, 1));
    llama3.set_high_freq_factor(Magnitude(1, 6));
  } else if (kind == 4) {
    v1::YarnScaling& yarn = *spec.mutable_yarn();
    yarn.set_factor(factor);
    yarn.set_original_length(length);
    if (OneIn(2)) yarn.set_beta_fast(Magnitude(1, 6));
    if (OneIn(2)) yarn.set_beta_slow(OneIn(3) ? 32 : Magnitude(-2, 1));
    if (OneIn(2)) yarn.set_truncate(OneIn(4));
    if (OneIn(2)) yarn.set_mscale(Magnitude(-1, 1));
    if (OneIn(2)) yarn.set_mscale_all_dim(Magnitude(-1, 1));
  } else if (kind == 5) {
    v1::LongropeScaling& longrope = *spec.mutable_longrope();
    longrope.set_factor(factor);
    longrope.set_original_length(length);
    longrope.set_seq_len(seq_len);
    for (int i = 0; i < pairs; ++i) longrope.add_short_factors(Magnitude(0, 2));
    for (int i = 0; i < pairs; ++i) longrope.add_long_factors(Magnitude(0, 6));
    if (OneIn(3)) longrope.set_short_amplitude(Magnitude(0, 1));
    if (OneIn(3)) longrope.set_long_amplitude(Magnitude(0, 1));
  } else if (kind == 6) {
    spec.mutable_proportional()->set_turning_pairs(Integer(0, pairs));
    if (OneIn(2)) spec.mutable_proportional()->set_factor(factor);
  } else if (kind == 7) {
    for (int i = 0; i < pairs; ++i) {
      spec.mutable_frequencies()->add_values(OneIn(8) ? 0 : Signed(-40, 10));
    }
  }
}

v1::EncodingSpec RandomSpecs::Rotary() {
  v1::EncodingSpec any;
  v1::RotarySpec& spec = *any.mutable_rotary();
  const int pairs = 3 * Integer(1, 14);
  spec.set_rotary_start(Integer(0, 3));
  spec.set_rotary_dim(2 * pairs);
  spec.set_head_dim(spec.rotary_start() + 2 * pairs + Integer(0, 3));
  spec.set_pairing(OneIn(2) ? v1::PAIRING_HALF : v1::PAIRING_INTERLEAVED);
  if (OneIn(2)) spec.set_base(Magnitude(4, 30));
  if (OneIn(6)) spec.set_amplitude(Signed(-1, 1));
  spec.set_reversed(OneIn(6));
  if (OneIn(3)) spec.set_compatibility(v1::COMPATIBILITY_TRANSFORMERS_FLOAT32);
  const auto split = static_cast<v1::AxisSplit>(OneIn(3) ? Integer(1, 4) : 0);
  if (split != v1::AXIS_SPLIT_UNSPECIFIED) {
    const int moved = split == v1::AXIS_SPLIT_DEALT ? 0 : Integer(0, pairs / 3);
    spec.mutable_axes()->set_split(split);
    for (const int change : {moved, -moved, 0}) {
      spec.mutable_axes()->add_pairs(pairs / 3 + change);
    }
    if (split != v1::AXIS_SPLIT_INTERLEAVED && moved == 0) {
      for (int i = 0; i < pairs; ++i) {
        spec.mutable_axes()->add_pair_axes(2 - i % 3);
      }
    }
  }
  if (split != v1::AXIS_SPLIT_RESTARTED && split != v1::AXIS_SPLIT_DEALT) {
    AddScaling(pairs, spec);
  }
  return any;
}

v1::EncodingSpec RandomSpecs::Alibi() {
  v1::EncodingSpec any;
  v1::AlibiSpec& spec = *any.mutable_alibi();
  spec.set_heads(Integer(1, 128));
  if (OneIn(3)) spec.set_max_bias(OneIn(2) ? Integer(1, 64) : Magnitude(-3, 6));
  if (OneIn(2)) spec.set_first_head(Integer(0, spec.heads() - 1));
  if (OneIn(2)) {
    spec.set_head_count(Integer(1, spec.heads() - spec.first_head()));
  }
  if (OneIn(4)) spec.set_compatibility(v1::COMPATIBILITY_FALCON_BFLOAT16);
  return any;
}

v1::EncodingSpec RandomSpecs::Any(int max_dim) {
  if (OneIn(2)) return Sinusoidal(max_dim);
  if (OneIn(2)) return Rotary();
  return OneIn(2) ? Grid() : Alibi();
}

}  // namespace posenc
