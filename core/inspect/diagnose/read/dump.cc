#include "core/inspect/diagnose/read/dump.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/encodings/checked_spec.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

// Where the values of a table lie in a tensor, in elements.
struct Strides {
  int64_t first = 0;
  int64_t row = 0;
  int64_t channel = 1;
};

// Every float16 as a float, since converting one takes several branches.
const std::vector<float>& Float16Values() {
  static const auto* const values = [] {
    auto* table = new std::vector<float>(1 << 16);
    for (size_t i = 0; i < table->size(); ++i) {
      const auto bits =
          std::bit_cast<std::array<std::byte, 2>>(static_cast<uint16_t>(i));
      (*table)[i] = ElementAsDouble(v1::DTYPE_FLOAT16, bits.data());
    }
    return table;
  }();
  return *values;
}

// Reads `count` elements into the row from the channel `at` on.
void Widen(const DumpView& view, int64_t first, int64_t stride, int count,
           const Precision& precision, Row& row, int at) {
  const auto widen = [&]<typename T>(T element, const auto& convert) {
    const std::byte* const in = view.bytes.data() + first * sizeof(T);
    const Precision own = precision;  // A copy, which no store can alias.
    double* const values = &row.values[at];
    double* const slack = &row.slack[at];
    for (int i = 0; i < count; ++i) {
      std::memcpy(&element, in + i * stride * sizeof(T), sizeof(T));
      const double value = convert(element);
      values[i] = value;
      slack[i] = own.SlackAt(value);
    }
  };
  const auto as_is = [](auto value) { return static_cast<double>(value); };
  switch (view.dump.info().dtype()) {
    case v1::DTYPE_FLOAT32:
      return widen(float{}, as_is);
    case v1::DTYPE_FLOAT16:
      return widen(uint16_t{}, [table = Float16Values().data()](uint16_t bits) {
        return table[bits];
      });
    case v1::DTYPE_BFLOAT16:
      return widen(uint16_t{}, [](uint32_t bits) {
        return std::bit_cast<float>(bits << 16);
      });
    case v1::DTYPE_INT32:
      return widen(int32_t{}, as_is);
    case v1::DTYPE_INT64:
      return widen(int64_t{}, as_is);
    case v1::DTYPE_FLOAT64:
      return widen(double{}, as_is);
    default:
      std::abort();  // CheckHeader() refuses a dump without a dtype.
  }
}

// Half of the last digit. With three digits or fewer it is the whole digit,
// because the text may hide an earlier rounding to 16 bits.
double PrintedSlack(int digits) {
  return std::pow(10, -digits) * (digits <= 3 ? 1 : 0.5);
}

Precision PrintedPrecisionOf(const v1::Dump& dump) {
  return {dump.has_significant_digits()
              ? 10 * PrintedSlack(dump.significant_digits())
              : 0,
          // Whole numbers would fit any table. Report() doubts them instead.
          dump.decimal_places() != 0 ? PrintedSlack(dump.decimal_places()) : 0};
}

// Channels that come from one tensor.
struct Part {
  DumpView view;
  Strides strides;
};

// Rows of the `parts` side by side, each `width` wide.
Rows Join(const std::vector<Part>& parts, int64_t count, int width,
          Precision precision) {
  std::vector<Precision> precisions;
  precisions.reserve(parts.size());
  for (const Part& part : parts) {
    precisions.push_back(precision + PrintedPrecisionOf(part.view.dump));
  }
  const bool has_sines =
      parts.back().view.bytes.data() != parts[0].view.bytes.data();
  TensorMap map = {parts[0].view.shape(),
                   [parts, width](int64_t row, int channel) {
                     const Strides& strides = parts[channel / width].strides;
                     return strides.first + row * strides.row +
                            channel % width * strides.channel;
                   },
                   has_sines ? width : 0};
  return {count, static_cast<int>(parts.size()) * width,
          [=](int64_t number, Row& row) {
            for (size_t i = 0; i < parts.size(); ++i) {
              const auto& [view, strides] = parts[i];
              Widen(view, strides.first + number * strides.row, strides.channel,
                    width, precisions[i], row, i * width);
            }
          },
          std::move(map)};
}

Format Narrower(Format a, Format b) { return Epsilon(a) > Epsilon(b) ? a : b; }

// How the first `width` channels repeat, by a majority of the rows that are not
// constant. If there are none, it is `otherwise`.
Arrangement::Repeat FindRepeat(
    const Sample& sample, int width,
    Arrangement::Repeat otherwise = Arrangement::kOnce) {
  if (width % 2 == 1) return Arrangement::kOnce;
  int informative = 0;
  int halves = 0;
  int neighbours = 0;
  for (const Row& row : sample.rows) {
    const double* const x = row.values.data();
    if (width < 4 || std::count(x, x + width, x[0]) == width) continue;
    const auto equal = [&](int a, int b) {
      return x[a] == x[b] || row.slack[a] + row.slack[b] == kInfinity;
    };
    int equal_halves = 0;
    int equal_neighbours = 0;
    for (int i = 0; i < width / 2; ++i) {
      equal_halves += equal(i, i + width / 2);
      equal_neighbours += equal(2 * i, 2 * i + 1);
    }
    ++informative;
    // One corrupt channel does not undo it.
    const int needed = width / 2 - (width >= 32 ? 1 : 0);
    halves += equal_halves >= needed;
    neighbours += equal_neighbours >= needed;
  }
  if (informative == 0) return otherwise;
  if (2 * halves > informative) return Arrangement::kWholeTwice;
  return 2 * neighbours > informative ? Arrangement::kEachTwice
                                      : Arrangement::kOnce;
}

// Finds the rows and channels in a shape.
class ShapeReader {
 public:
  ShapeReader(const TableDumps& dumps, const v1::EncodingSpec* spec)
      : dumps_(dumps), spec_(spec), shape_(dumps.values.shape()) {
    total_ = ElementCount(shape_);
    std::copy_if(shape_.begin(), shape_.end() - 1, std::back_inserter(outer_),
                 [](int64_t length) { return length != 1; });
    if (spec != nullptr) formula_ = Formula::Of(*spec);
  }

  DumpedTable Read() {
    Cut();
    DumpedTable table = {.period = outer_.empty() ? 1 : outer_.back()};
    const int64_t count = total_ / width_ / (dumps_.sines ? 1 : parts_.size());
    const Sample sample = Sample::Spread(Join(parts_, count, width_, {}));
    Precision precision;
    if (IsFloat(dumps_.values.dump.info().dtype())) {
      table.format = NarrowestFormat(sample);
      for (const Part& part : parts_) {
        table.format = Narrower(table.format, part.view.stored_format());
      }
      precision = Precision::Of(table.format);
    }
    // A bias is one product, rounded once. More slack would hide Falcon's
    // three.
    if (spec_ != nullptr && spec_->has_alibi()) precision.relative /= 2;
    table.rows = Join(parts_, count, width_, precision);
    if (spec_ != nullptr && spec_->has_alibi()) {
      const Place last = table.rows.map->Locate(0, width_ - 1);
      for (const int64_t index : last.index) {
        table.rows.map->kinds.push_back(index > 0 ? AxisKind::kHead
                                                  : AxisKind::kUnknown);
      }
    }
    table.rotary = FindArrangement(sample, table.rows.width);
    return table;
  }

 private:
  bool MayBeRotary() const { return spec_ == nullptr || spec_->has_rotary(); }
  int SpecWidth() const {
    return formula_ ? formula_->model.channels.size() : 0;
  }

  void Cut();
  void CutRotary();
  std::optional<Arrangement> FindArrangement(const Sample& sample,
                                             int width) const;

  const TableDumps& dumps_;
  const v1::EncodingSpec* spec_;
  std::optional<Formula> formula_;
  const std::vector<int64_t> shape_;
  int64_t total_;

  std::vector<int64_t> outer_;  // The row axes, without those of length 1.
  std::vector<Part> parts_;
  int width_ = 0;  // Of each part.
  std::optional<Arrangement::Order> order_;
};

void ShapeReader::Cut() {
  const int rank = shape_.size();
  const bool one_number = spec_ != nullptr
                              ? HoldsIndices(*spec_)
                              : !IsFloat(dumps_.values.dump.info().dtype());
  if (one_number || (rank == 1 && !dumps_.sines && shape_[0] != SpecWidth())) {
    if (shape_.back() != 1) outer_.push_back(shape_.back());
    width_ = 1;
    parts_ = {{dumps_.values, {.row = 1}}};
    return;
  }
  // BLOOM's biases are [heads, 1, keys], and DETR's table is [dim, height,
  // width].
  const bool channels_first =
      formula_ && !outer_.empty() && outer_[0] == SpecWidth() &&
      (spec_->has_alibi() ? outer_.size() == 1 && shape_[rank - 2] == 1
                          : spec_->has_grid() && outer_.size() > 1 &&
                                shape_.back() != outer_[0]);
  if (channels_first) {
    width_ = outer_[0];
    outer_.erase(outer_.begin());
    outer_.push_back(shape_.back());
    parts_ = {{dumps_.values, {.row = 1, .channel = total_ / width_}}};
    return;
  }
  width_ = shape_.back();
  parts_ = {{dumps_.values, {.row = width_}}};
  if (dumps_.sines) {
    parts_.push_back({*dumps_.sines, {.row = width_}});
    order_ = Arrangement::kCosinesFirst;
  } else if (rank > 2 && MayBeRotary()) {
    CutRotary();
  }
}

void ShapeReader::CutRotary() {
  const int64_t inner = shape_[shape_.size() - 2];
  if (inner == 2 || (width_ == 2 && inner > 1 && inner <= 32768 &&
                     (spec_ == nullptr || 2 * inner == SpecWidth()))) {
    // [positions, 2, pairs], or complex numbers as [positions, pairs, 2].
    order_ =
        inner == 2 ? Arrangement::kCosinesFirst : Arrangement::kCosineSinePairs;
    width_ *= inner;
    outer_.pop_back();
    parts_ = {{dumps_.values, {.row = width_}}};
    return;
  }
  // [2, positions, pairs], unless it is a batch of two equal tables.
  const ByteSpan bytes = dumps_.values.bytes;
  const size_t row_bytes = bytes.size() / total_ * width_;
  if (outer_.size() == 2 && outer_[0] == 2 &&
      bytes.first(row_bytes) != bytes.subspan(bytes.size() / 2, row_bytes)) {
    order_ = Arrangement::kCosinesFirst;
    outer_.erase(outer_.begin());
    parts_.push_back({dumps_.values, {.first = total_ / 2, .row = width_}});
  }
}

std::optional<Arrangement> ShapeReader::FindArrangement(const Sample& sample,
                                                        int width) const {
  if (order_ == Arrangement::kCosineSinePairs) return Arrangement{*order_};
  if (spec_ == nullptr) {
    if (!order_) return std::nullopt;
    return Arrangement{*order_, FindRepeat(sample, width / 2)};
  }
  if (!spec_->has_rotary()) return std::nullopt;

  const int pairs = SpecWidth() / 2;
  const Arrangement::Repeat usual =
      spec_->rotary().pairing() == v1::PAIRING_HALF ? Arrangement::kWholeTwice
                                                    : Arrangement::kEachTwice;
  if (width == 4 * pairs) {
    return Arrangement{Arrangement::kCosinesFirst,
                       FindRepeat(sample, width / 2, usual)};
  }
  const Arrangement::Repeat repeat =
      width == pairs ? Arrangement::kOnce : FindRepeat(sample, width);
  if (order_) return Arrangement{};
  if (width != pairs && repeat == Arrangement::kOnce) {
    // GPT-J and similar models, which pair neighbours, keep the sines first.
    // Their tables begin at position 0, where every sine is 0.
    const std::vector<double>& first = sample.rows[0].values;
    const bool sines_first =
        width == 2 * pairs && usual == Arrangement::kEachTwice &&
        first.back() != 0 &&
        std::count(first.begin(), first.begin() + pairs, 0) == pairs;
    return Arrangement{sines_first ? Arrangement::kSinesFirst
                                   : Arrangement::kCosinesFirst};
  }
  // One function alone. The slowest pair has hardly turned in the first row.
  const bool cosines = std::abs(sample.rows[0].values.back()) >
                       std::abs(formula_->model.amplitude) / 2;
  return Arrangement{
      cosines ? Arrangement::kOnlyCosines : Arrangement::kOnlySines, repeat};
}

}  // namespace

Format DumpView::stored_format() const {
  for (const Format format :
       {Format::kFloat32, Format::kFloat16, Format::kBfloat16}) {
    if (DtypeOf(format) == dump.info().dtype()) return format;
  }
  return Format::kFloat64;
}

Rows DumpView::Cut(int width) const {
  return Join({{*this, {.row = width}}}, ElementCount(shape()) / width, width,
              {});
}

Rows DumpView::Columns(int64_t batch, int width) const {
  const int64_t period = ElementCount(shape()) / batch / width;
  const auto element = [=](int64_t row, int channel) {
    return (row / period * width + channel) * period + row % period;
  };
  return {batch * period, width,
          [=, view = *this, printed = PrintedPrecisionOf(dump)](int64_t number,
                                                                Row& row) {
            Widen(view, element(number, 0), period, width, printed, row, 0);
          },
          TensorMap{shape(), element}};
}

Format DumpView::FindFormat(int width) const {
  return Narrower(stored_format(), NarrowestFormat(Sample::Spread(Cut(width))));
}

v1::Dtype DtypeOf(Format format) {
  if (format == Format::kFloat16) return v1::DTYPE_FLOAT16;
  if (format == Format::kBfloat16) return v1::DTYPE_BFLOAT16;
  return format == Format::kFloat64 ? v1::DTYPE_FLOAT64 : v1::DTYPE_FLOAT32;
}

std::string TableDumps::ShapeInWords() const {
  return absl::StrCat(FormatShape(values.shape()),
                      sines ? " for the cosines and again for the sines" : "");
}

DumpedTable DumpedTable::Read(const TableDumps& dumps,
                              const v1::EncodingSpec* spec) {
  return ShapeReader(dumps, spec).Read();
}

std::optional<DumpedTable> DumpedTable::ReadTransposed(
    const TableDumps& dumps) {
  const DumpedTable plain = Read(dumps, nullptr);
  const int64_t rows = plain.rows.width;
  const int64_t width = plain.rows.count;
  if (plain.rotary || plain.period != width || width > kMaxWidth || rows < 2) {
    return std::nullopt;
  }
  return DumpedTable{Join({{dumps.values, {.row = 1, .channel = rows}}}, rows,
                          width, Precision::Of(plain.format)),
                     plain.format, rows};
}

}  // namespace posenc::diagnose
