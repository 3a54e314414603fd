#include "core/numerics/apply/apply.h"

#include <algorithm>

#include "core/numerics/simd/targets.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "core/numerics/apply/apply.cc"
#include "hwy/cache_control.h"
#include "hwy/foreach_target.h"
#include "hwy/highway.h"

#include "core/numerics/simd/formats-inl.h"

HWY_BEFORE_NAMESPACE();
namespace posenc::HWY_NAMESPACE {
namespace {

// Encodes single rows in one format, with a scale other than 1 if kScales.
template <class Format, bool kScales>
class RowEncoder {
 public:
  using Bits = typename Format::Bits;
  using Number = typename Format::Number;

  explicit RowEncoder(const RowsToEncode& rows)
      : width_(rows.width), scale_(static_cast<Number>(rows.scale)) {}

  void Add(const Bits* x, const std::byte* table_row, Bits* out) const {
    const auto* table = reinterpret_cast<const Bits*>(table_row);
    const int64_t done = AddInPairs(x, table, out);
    ForEachVector(width_ - done, [=, *this](auto d, int64_t i) HWY_ATTR {
      i += done;
      PrefetchAhead(x + i, table + i, out + i);
      Store(d,
            Scale(d, LoadBits(d, x + i)) +
                Format::Widen(d, LoadBits(d, table + i)),
            out + i);
    });
  }

  void Concat(const Bits* x, const std::byte* table_row, int64_t table_width,
              Bits* out) const {
    CopyScaled(x, width_, out);
    std::copy_n(reinterpret_cast<const Bits*>(table_row), table_width,
                out + width_);
  }

  HWY_INLINE void Rotate(const Bits* x, const std::byte* table_row,
                         const Rotation& rotation, Bits* out) const {
    const int64_t end = rotation.start + 2 * rotation.pairs;
    CopyScaled(x, rotation.start, out);
    CopyScaled(x + end, width_ - end, out + end);
    const auto* const table = reinterpret_cast<const Number*>(table_row);
    x += rotation.start;
    out += rotation.start;
    if (rotation.interleaved) {
      return RotateBlock<true>(x, table, rotation.pairs, rotation, out);
    }
    const int64_t pairs = rotation.blocks == 1
                              ? rotation.pairs
                              : rotation.pairs / rotation.blocks;
    for (int64_t i = 0; i < rotation.pairs; i += pairs) {
      RotateBlock<false>(x + 2 * i, table + i, pairs, rotation, out + 2 * i);
    }
  }

 private:
  // Calls step(d, i) over `count` lanes: whole vectors, then single lanes, so
  // that the tail gets the same arithmetic and nothing past it is touched.
  template <class Step>
  static HWY_INLINE void ForEachVector(int64_t count, const Step& step) {
    const hn::ScalableTag<Number> d;
    const int64_t lanes = hn::Lanes(d);
    int64_t i = 0;
    for (; i + lanes <= count; i += lanes) step(d, i);
    for (; i < count; ++i) step(hn::CappedTag<Number, 1>(), i);
  }

  // The hardware prefetcher stops at the end of each page.
  template <class... Pointers>
  static HWY_INLINE void PrefetchAhead(Pointers... places) {
    constexpr int64_t kAhead = 2048 / sizeof(Bits);
    (hwy::Prefetch(places + kAhead), ...);
  }

  // Returns how many values it added. A lane of two bfloat16 values gives both
  // as float32 with no shuffle, which would otherwise take most of the time.
  int64_t AddInPairs([[maybe_unused]] const Bits* x,
                     [[maybe_unused]] const Bits* table,
                     [[maybe_unused]] Bits* out) const {
    int64_t i = 0;
#if HWY_TARGET != HWY_SCALAR
    if constexpr (Format::kDtype == v1::DTYPE_BFLOAT16) {
      const hn::ScalableTag<Bits> d_bits;
      const hn::ScalableTag<uint32_t> du;
      const hn::ScalableTag<float> d;
      const auto scale = hn::Set(d, scale_);
      const auto upper = [&](auto bits) HWY_ATTR {
        return hn::BitCast(d, hn::And(bits, hn::Set(du, 0xFFFF0000)));
      };
      const auto lower = [&](auto bits) HWY_ATTR {
        return hn::BitCast(d, hn::ShiftLeft<16>(bits));
      };
      const auto add = [&](auto value, auto addend) HWY_ATTR {
        const auto scaled = upper(Format::RoundUpperHalves(d, value * scale));
        return Format::RoundUpperHalves(d, scaled + addend);
      };
      const int64_t end = width_ - width_ % hn::Lanes(d_bits);
      for (; i < end; i += hn::Lanes(d_bits)) {
        PrefetchAhead(x + i, table + i, out + i);
        const auto values = hn::BitCast(du, hn::LoadU(d_bits, x + i));
        const auto addends = hn::BitCast(du, hn::LoadU(d_bits, table + i));
        const auto odd = add(upper(values), upper(addends));
        const auto even =
            hn::ShiftRight<16>(add(lower(values), lower(addends)));
        hn::StoreU(
            hn::OddEven(hn::BitCast(d_bits, odd), hn::BitCast(d_bits, even)),
            d_bits, out + i);
      }
    }
#endif
    return i;
  }

  template <class D>
  static HWY_INLINE auto LoadBits(D /*d*/, const Bits* from) {
    return hn::LoadU(hn::Rebind<Bits, D>(), from);
  }

  template <class D>
  static HWY_INLINE void Store(D d, hn::Vec<D> value, Bits* to) {
    hn::StoreU(Format::Narrow(d, value), hn::Rebind<Bits, D>(), to);
  }

  // x times the scale, rounded to the format and widened again.
  template <class D, class V>
  HWY_INLINE hn::Vec<D> Scale(D d, V bits) const {
    const hn::Vec<D> x = Format::Widen(d, bits);
    if constexpr (!kScales) return x;
    return Format::Widen(d, Format::Narrow(d, x * hn::Set(d, scale_)));
  }

  HWY_INLINE void CopyScaled(const Bits* x, int64_t count, Bits* out) const {
    ForEachVector(count, [=, *this](auto d, int64_t i) HWY_ATTR {
      Store(d, Scale(d, LoadBits(d, x + i)), out + i);
    });
  }

  template <bool kInterleaved>
  HWY_INLINE void RotateBlock(const Bits* x, const Number* cosines,
                              int64_t pairs, const Rotation& rotation,
                              Bits* out) const {
    const Number* const sines = cosines + rotation.pairs;
    const Number sign = rotation.inverse ? -0.0 : 0.0;
    ForEachVector(pairs, [=, *this]<class D>(D d, int64_t i) HWY_ATTR {
      PrefetchAhead(x + 2 * i, out + 2 * i);
      const hn::Rebind<Bits, D> d_bits;
      hn::Vec<decltype(d_bits)> u_bits;
      hn::Vec<decltype(d_bits)> v_bits;
      if constexpr (kInterleaved) {
        hn::LoadInterleaved2(d_bits, x + 2 * i, u_bits, v_bits);
      } else {
        u_bits = LoadBits(d, x + i);
        v_bits = LoadBits(d, x + pairs + i);
      }
      const hn::Vec<D> u = Scale(d, u_bits);
      const hn::Vec<D> v = Scale(d, v_bits);
      const hn::Vec<D> cosine = hn::LoadU(d, cosines + i);
      const hn::Vec<D> sine =
          hn::Xor(hn::LoadU(d, sines + i), hn::Set(d, sign));

      u_bits = Format::Narrow(d, u * cosine - v * sine);
      v_bits = Format::Narrow(d, u * sine + v * cosine);
      if constexpr (kInterleaved) {
        hn::StoreInterleaved2(u_bits, v_bits, d_bits, out + 2 * i);
      } else {
        hn::StoreU(u_bits, d_bits, out + i);
        hn::StoreU(v_bits, d_bits, out + pairs + i);
      }
    });
  }

  int64_t width_;
  Number scale_;
};

// Calls encode(encoder, x, table_row, out) for each row.
template <class Encode>
HWY_INLINE void ForEachRow(const RowsToEncode& rows, int64_t out_width,
                           std::byte* out, const Encode& encode) {
  WithFormat(rows.dtype, [&]<class Format>(Format) HWY_ATTR {
    using Bits = typename Format::Bits;
    const auto* const x = reinterpret_cast<const Bits*>(rows.embeddings);
    const int64_t stride = rows.stride.value_or(rows.width);
    const auto encode_all = [&](const auto encoder) HWY_ATTR {
      for (size_t i = 0; i < rows.table_rows.size(); ++i) {
        encode(encoder, x + i * stride, rows.table_rows[i],
               reinterpret_cast<Bits*>(out) + i * out_width);
      }
    };
    if (rows.scale == 1) {
      encode_all(RowEncoder<Format, false>(rows));
    } else {
      encode_all(RowEncoder<Format, true>(rows));
    }
  });
}

}  // namespace

void AddKernel(const RowsToEncode& rows, std::byte* out) {
  ForEachRow(rows, rows.width, out,
             [](const auto& encoder, auto x, auto table_row, auto to)
                 HWY_ATTR { encoder.Add(x, table_row, to); });
}

void ConcatKernel(const RowsToEncode& rows, int64_t table_width,
                  std::byte* out) {
  ForEachRow(rows, rows.width + table_width, out,
             [&](const auto& encoder, auto x, auto table_row, auto to)
                 HWY_ATTR { encoder.Concat(x, table_row, table_width, to); });
}

void RotateKernel(const RowsToEncode& rows, const Rotation& rotation,
                  std::byte* out) {
  ForEachRow(rows, rows.width, out,
             [&](const auto& encoder, auto x, auto table_row, auto to)
                 HWY_ATTR { encoder.Rotate(x, table_row, rotation, to); });
}

void StreamKernel(ByteSpan from, std::byte* to) {
  const hn::CappedTag<uint32_t, 4> d;
  constexpr size_t kBytes = hn::MaxLanes(d) * sizeof(uint32_t);
  const size_t head =
      std::min(-reinterpret_cast<uintptr_t>(to) % kBytes, from.size());
  std::copy_n(from.data(), head, to);
  size_t i = head;
#pragma GCC unroll 4
  for (; i + kBytes <= from.size(); i += kBytes) {
    hn::Stream(hn::LoadU(d, reinterpret_cast<const uint32_t*>(from.data() + i)),
               d, reinterpret_cast<uint32_t*>(to + i));
  }
  std::copy_n(from.data() + i, from.size() - i, to + i);
}

}  // namespace posenc::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace posenc {

HWY_EXPORT(AddKernel);
HWY_EXPORT(ConcatKernel);
HWY_EXPORT(RotateKernel);
HWY_EXPORT(StreamKernel);

Rotation Rotation::Of(const v1::RotarySpec& spec) {
  const bool per_axis = spec.pairing() == v1::PAIRING_HALF_PER_AXIS;
  return {.start = spec.rotary_start(),
          .pairs = spec.rotary_dim() / 2,
          .interleaved = spec.pairing() == v1::PAIRING_INTERLEAVED,
          .blocks = per_axis ? spec.axes().pairs_size() : 1};
}

void AddRows(const RowsToEncode& rows, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(AddKernel)(rows, out);
}

void ConcatRows(const RowsToEncode& rows, int64_t table_width, std::byte* out) {
  HWY_DYNAMIC_DISPATCH(ConcatKernel)(rows, table_width, out);
}

void RotateRows(const RowsToEncode& rows, const Rotation& rotation,
                std::byte* out) {
  HWY_DYNAMIC_DISPATCH(RotateKernel)(rows, rotation, out);
}

void CopyPastCache(ByteSpan from, std::byte* to) {
  HWY_DYNAMIC_DISPATCH(StreamKernel)(from, to);
}

void FinishCopiesPastCache() { hwy::FlushStream(); }

}  // namespace posenc
#endif  // HWY_ONCE
