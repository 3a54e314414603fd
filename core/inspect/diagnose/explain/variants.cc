#include "core/inspect/diagnose/explain/variants.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/encodings/families/grid.h"
#include "core/encodings/position_ids/merge_order.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {
namespace {

// Every order of up to three axes but the usual one.
std::vector<std::vector<int>> OtherOrders(int axes) {
  std::vector<std::vector<int>> orders;
  std::vector<int> order(axes);
  std::iota(order.begin(), order.end(), 0);
  while (axes <= 3 && std::next_permutation(order.begin(), order.end())) {
    orders.push_back(order);
  }
  return orders;
}

template <typename Indices>
std::string AxisNames(const Indices& order) {
  return absl::StrJoin(order, ", ", [&](std::string* out, int axis) {
    *out += GridAxisName(axis, order.size());
  });
}

std::string LayoutFix(Arrangement::Order wanted) {
  if (wanted == Arrangement::kSineCosinePairs) {
    return "write sines to the even channels and cosines to the odd ones";
  }
  if (wanted == Arrangement::kCosineSinePairs) {
    return "write cosines to the even channels and sines to the odd ones";
  }
  return wanted == Arrangement::kSinesFirst ? "concatenate them as [sin, cos]"
                                            : "concatenate them as [cos, sin]";
}

class VariantList {
 public:
  explicit VariantList(const Formula& own) : own_(own), variants_({{own}}) {}

  std::vector<Variant> Take() { return std::move(variants_); }

  void AddOrders();
  void AddRepeats();
  void AddOddRules();
  void AddUnpairedExponents();
  void AddMissingPadding();
  void AddBlockOrders();
  void AddAxisSplits();

 private:
  void Add(const v1::EncodingSpec& spec, Arrangement arrangement,
           Finding finding, bool has_spec = true) {
    std::optional<Formula> formula = Formula::Of(spec, arrangement);
    if (!formula) return;
    variants_.push_back({*std::move(formula), std::move(finding), has_spec});
  }

  const Formula& own_;
  std::vector<Variant> variants_;
};

void VariantList::AddOrders() {
  const auto [own_order, repeat] = own_.arrangement;
  for (const Arrangement::Order order :
       {Arrangement::kSinesFirst, Arrangement::kCosinesFirst,
        Arrangement::kSineCosinePairs, Arrangement::kCosineSinePairs}) {
    const bool in_pairs = order == Arrangement::kSineCosinePairs ||
                          order == Arrangement::kCosineSinePairs;
    if (order == own_order || (in_pairs && repeat != Arrangement::kOnce)) {
      continue;
    }
    const v1::Layout layout = LayoutOf(order);
    const v1::EncodingSpec spec = WithChanges(own_.spec, {.layout = layout});
    Finding finding = {
        v1::FINDING_CODE_WRONG_LAYOUT,
        absl::StrCat(spec.has_grid() ? "each block" : "a row", " holds ",
                     OrderInWords(order), ", not ", OrderInWords(own_order)),
        LayoutFix(own_order)};
    if (spec.has_rotary() && order == Arrangement::kSinesFirst) {
      finding.fault = "the sines are where the cosines should be";
      finding.fix = "swap the two";
    }
    Add(spec, {order, repeat}, std::move(finding),
        !spec.has_rotary() && layout != v1::LAYOUT_UNSPECIFIED);
  }
}

void VariantList::AddRepeats() {
  const auto [order, repeat] = own_.arrangement;
  const bool half = repeat == Arrangement::kWholeTwice;
  v1::EncodingSpec spec = own_.spec;
  spec.mutable_rotary()->set_pairing(half ? v1::PAIRING_INTERLEAVED
                                          : v1::PAIRING_HALF);
  Add(spec, {order, half ? Arrangement::kEachTwice : Arrangement::kWholeTwice},
      {v1::FINDING_CODE_WRONG_LAYOUT,
       half ? "each angle is repeated in the next channel, as interleaved "
              "pairing needs, but this encoding pairs the two halves"
            : "the angles are repeated in a second half, as half pairing "
              "needs, but this encoding pairs neighbours",
       half ? "widen them with cat((angles, angles), -1)"
            : "widen them with repeat_interleave(2, -1)"});
}

void VariantList::AddOddRules() {
  const bool zero = own_.spec.sinusoidal().odd_rule() == v1::ODD_RULE_ZERO;
  const std::string words =
      zero ? "the odd width ends in an extra sine, not in a zero"
           : "the odd width is padded with a zero, not filled with an extra "
             "sine";
  for (const Variant& variant : std::vector<Variant>(variants_)) {
    v1::EncodingSpec spec = variant.formula.spec;
    spec.mutable_sinusoidal()->set_odd_rule(zero ? v1::ODD_RULE_EXTRA_SINE
                                                 : v1::ODD_RULE_ZERO);
    Finding finding = {
        v1::FINDING_CODE_WRONG_LAYOUT, words,
        zero ? "make the table one channel narrower and append a zero"
             : "space the frequencies over the whole width, and drop only the "
               "last cosine"};
    if (variant.finding) {
      finding.fault = absl::StrCat(variant.finding->fault, ", and ", words);
      finding.fix = absl::StrCat(variant.finding->fix, ", ", finding.fix);
    }
    Add(spec, variant.formula.arrangement, std::move(finding),
        variant.has_spec);
  }
}

// Reading the paper's 2i as the channel's own index gives each cosine a
// frequency half a step below that of its sine.
void VariantList::AddUnpairedExponents() {
  const std::vector<double>& own = own_.model.frequencies;
  if (own.size() < 2 || own[0] == 0) return;
  for (const int times : {1, 2}) {
    Variant variant = {
        own_,
        Finding{v1::FINDING_CODE_WRONG_FREQUENCIES,
                absl::StrCat("each cosine is slower than its sine, because "
                             "channel c has the exponent ",
                             times == 1 ? "c" : "2c", " / dim"),
                "use 2 * (c // 2) / dim, so that a pair shares one frequency"},
        false};
    WaveModel& model = variant.formula.model;
    model.frequencies.clear();
    for (Channel& channel : model.channels) {
      if (channel.pair < 0) continue;
      const double term = times * (channel.pair + (channel.cosine ? 0.5 : 0));
      channel.pair = model.pairs();
      model.frequencies.push_back(own[0] * std::pow(own[1] / own[0], term));
    }
    variants_.push_back(std::move(variant));
  }
}

void VariantList::AddMissingPadding() {
  v1::EncodingSpec spec = own_.spec;
  spec.mutable_sinusoidal()->clear_padding_row();
  Add(spec, own_.arrangement,
      {v1::FINDING_CODE_CORRUPT_VALUES,
       absl::StrCat("the padding row, where position + offset is ",
                    own_.spec.sinusoidal().padding_row(), ", is not zero"),
       "set it to zero after building the table"});
}

void VariantList::AddBlockOrders() {
  const auto& own_order = own_.spec.grid().channel_order();
  for (const std::vector<int>& shuffle : OtherOrders(own_order.size())) {
    v1::EncodingSpec spec = own_.spec;
    for (int i = 0; i < own_order.size(); ++i) {
      spec.mutable_grid()->set_channel_order(i, own_order[shuffle[i]]);
    }
    Add(spec, own_.arrangement,
        {v1::FINDING_CODE_AXES_SWAPPED,
         absl::StrCat("the blocks of channels encode ",
                      AxisNames(spec.grid().channel_order()), ", not ",
                      AxisNames(own_order)),
         "swap the blocks, or the outputs of meshgrid",
         {v1::FINDING_CODE_WRONG_LAYOUT}});
  }
}

void VariantList::AddAxisSplits() {
  const v1::AxisSplit split = own_.spec.rotary().axes().split();
  if (split != v1::AXIS_SPLIT_SECTIONS && split != v1::AXIS_SPLIT_INTERLEAVED) {
    return;
  }
  const bool runs = split == v1::AXIS_SPLIT_SECTIONS;
  v1::EncodingSpec spec = own_.spec;
  spec.mutable_rotary()->mutable_axes()->set_split(
      runs ? v1::AXIS_SPLIT_INTERLEAVED : v1::AXIS_SPLIT_SECTIONS);
  const size_t index = variants_.size();
  Add(spec, own_.arrangement,
      {v1::FINDING_CODE_WRONG_LAYOUT,
       runs ? "the axes are interleaved across the pairs, but each should have "
              "one contiguous section"
            : "each axis has one contiguous section of pairs, but the axes "
              "should be interleaved",
       runs ? "split the pairs by mrope_section, in order"
            : "give pair i to axis i mod the number of axes"});
  if (index < variants_.size()) {
    variants_[index].formula.model.channels = own_.model.channels;
  }
}

// Counts the cells in row-major order, and reads that count in a grid of the
// `other` shape whose axes run in `order`, slowest first.
Point Reflatten(const Point& cell, const Point& shape, const Point& other,
                const std::vector<int>& order) {
  double index = 0;
  for (size_t axis = 0; axis < order.size(); ++axis) {
    index = index * shape[axis] + cell[axis];
  }
  Point moved = {};
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    moved[*axis] = std::fmod(index, other[*axis]);
    index = std::floor(index / other[*axis]);
  }
  return moved;
}

// Adds patches in merge order where row-major order was expected, and the
// reverse. `shape` is the grid's.
void AddMergeOrders(const RowPositions& coordinates, const Point& shape,
                    std::vector<PositionMistake>& mistakes) {
  const int y = coordinates.axes - 2;
  const int x = y + 1;
  if (shape[y] * shape[x] > kMaxPosition) return;
  const auto height = static_cast<int64_t>(shape[y]);
  const auto width = static_cast<int64_t>(shape[x]);
  for (const int size : {2, 3, 4}) {
    if (height % size != 0 || width % size != 0 || width == size) continue;
    const auto add = [&](auto reorder, std::string fault, std::string fix) {
      const auto move = [=](Point cell) {
        const double index = std::clamp(cell[y], 0.0, shape[y]) * width +
                             std::clamp(cell[x], 0.0, shape[x]);
        if (std::isnan(index)) return cell;
        const auto [row, column] =
            std::lldiv(reorder(index, width, size), width);
        cell[y] = row;
        cell[x] = column;
        return cell;
      };
      mistakes.push_back({coordinates.Moved(move),
                          {v1::FINDING_CODE_WRONG_POSITION_IDS,
                           std::move(fault), std::move(fix)}});
    };
    const std::string order =
        absl::StrCat("merge order (squares of ", size, " x ", size, ")");
    add(RowMajorIndex,
        absl::StrCat("the patches are in ", order, ", not in row-major order"),
        absl::StrCat(
            "if the model takes them in that order, as Qwen-VL's "
            "vision towers do, this is no fault: diagnose with --merge ",
            size));
    add(MergeOrderIndex,
        absl::StrCat("the patches are in row-major order, not in ", order),
        "number the patches square by square");
  }
}

}  // namespace

std::vector<Variant> VariantsOf(const Formula& formula, RowSource use) {
  const v1::EncodingSpec& spec = formula.spec;
  VariantList list(formula);
  const Arrangement::Order order = formula.arrangement.order;
  if (use != RowSource::kRotated && order != Arrangement::kOnlySines &&
      order != Arrangement::kOnlyCosines) {
    list.AddOrders();
  }
  if (formula.arrangement.repeat != Arrangement::kOnce) list.AddRepeats();
  if (spec.sinusoidal().dim() % 2 == 1) list.AddOddRules();
  if (spec.has_sinusoidal()) list.AddUnpairedExponents();
  if (spec.sinusoidal().has_padding_row()) list.AddMissingPadding();
  if (spec.has_grid()) list.AddBlockOrders();
  if (spec.rotary().has_axes()) list.AddAxisSplits();
  return list.Take();
}

std::vector<PositionMistake> MixedUpAxes(const RowPositions& coordinates) {
  std::vector<PositionMistake> mixups;
  const int axes = coordinates.axes;
  std::vector<int> usual(axes);
  std::iota(usual.begin(), usual.end(), 0);

  // If the positions are the cells of a grid, the last is its far corner.
  Point shape = coordinates.at(coordinates.count - 1);
  for (double& length : shape) length = std::max(1.0, length + 1);

  for (const std::vector<int>& order : OtherOrders(axes)) {
    const auto permute = [order](const Point& cell) {
      Point moved = {};
      for (size_t i = 0; i < order.size(); ++i) moved[i] = cell[order[i]];
      return moved;
    };
    const auto add = [&](std::function<Point(Point)> move, std::string fault,
                         std::string fix, v1::FindingCode equivalent) {
      mixups.push_back({coordinates.Moved(std::move(move)),
                        {v1::FINDING_CODE_AXES_SWAPPED,
                         std::move(fault),
                         std::move(fix),
                         {equivalent}}});
    };
    add(permute,
        absl::StrCat("the coordinates are in the order ", AxisNames(order),
                     ", not ", AxisNames(usual)),
        "swap them", v1::FINDING_CODE_WRONG_LAYOUT);
    add([=](const Point& cell) { return Reflatten(cell, shape, shape, order); },
        absl::StrCat("the grid is flattened with its axes in the order ",
                     AxisNames(order), ", not ", AxisNames(usual)),
        absl::StrCat("flatten it so that ", GridAxisName(axes - 1, axes),
                     " runs fastest, as in the image"),
        v1::FINDING_CODE_WRONG_POSITION_IDS);
    const Point other = permute(shape);
    const auto show = [&](const Point& lengths) {
      return absl::StrJoin(
          lengths.begin(), lengths.begin() + axes, " x ",
          [](std::string* out, double length) { *out += Show(length); });
    };
    add([=](const Point& cell) { return Reflatten(cell, shape, other, usual); },
        absl::StrCat("the grid is ", show(other), ", not ", show(shape)),
        "pass its lengths in the other order",
        v1::FINDING_CODE_WRONG_POSITION_IDS);
  }
  if (axes > 1) AddMergeOrders(coordinates, shape, mixups);
  return mixups;
}

}  // namespace posenc::diagnose
