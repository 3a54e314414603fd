#include "core/inspect/diagnose/report/patterns.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

// Takes rising numbers. Gives "1, 3, ..., 63" or "0 to 7, 9 and 12".
std::string NumbersInWords(const std::vector<int64_t>& numbers) {
  constexpr size_t kMostRuns = 6;
  const size_t count = numbers.size();
  const int64_t stride = count > 4 ? numbers[1] - numbers[0] : 1;
  if (stride > 1 && std::adjacent_find(numbers.begin(), numbers.end(),
                                       [stride](int64_t a, int64_t b) {
                                         return b - a != stride;
                                       }) == numbers.end()) {
    return absl::StrCat(numbers[0], ", ", numbers[1], ", ..., ",
                        numbers.back());
  }
  std::vector<std::string> runs;
  size_t next = 0;
  while (next < count && runs.size() < kMostRuns) {
    size_t end = next + 1;
    while (end < count && numbers[end] == numbers[end - 1] + 1) ++end;
    if (end - next == 2) --end;
    runs.push_back(end - next == 1
                       ? absl::StrCat(numbers[next])
                       : absl::StrCat(numbers[next], " to ", numbers[end - 1]));
    next = end;
  }
  if (next < count) {
    runs.push_back(absl::StrCat(count - next, " more up to ", numbers.back()));
  }
  if (runs.size() == 1) return runs[0];
  return absl::StrCat(absl::StrJoin(runs.begin(), runs.end() - 1, ", "),
                      " and ", runs.back());
}

std::string Listed(const char* one, const char* many,
                   const std::vector<int64_t>& numbers) {
  return absl::StrCat(numbers.size() == 1 ? one : many, " ",
                      NumbersInWords(numbers));
}

std::string EntriesInWords(AxisKind kind, int axis,
                           const std::vector<int64_t>& indices) {
  constexpr const char* kNouns[][2] = {
      {"index", "indices"}, {"batch entry", "batch entries"},
      {"head", "heads"},    {"token", "tokens"},
      {"query", "queries"}, {"key", "keys"}};
  const auto& [one, many] = kNouns[static_cast<int>(kind)];
  return absl::StrCat(
      Listed(one, many, indices),
      kind == AxisKind::kUnknown ? absl::StrCat(" of axis ", axis) : "");
}

}  // namespace

RowSet::RowSet(const Rows& rows)
    : map_(rows.Map()),
      total_(rows.count),
      has_distances_(!map_.kinds.empty() &&
                     map_.kinds.back() == AxisKind::kKey),
      seen_(map_.shape.size()) {
  const Place last = map_.Locate(total_ - 1, 0);
  const Place first = map_.Locate(0, 0);
  for (int axis = 0; axis < std::ssize(last.index); ++axis) {
    if (last.index[axis] != first.index[axis]) axes_.push_back(axis);
  }
}

void RowSet::Add(int64_t row) {
  if (count_++ == 0) first_ = row;
  stride_ = std::gcd(stride_, row - first_);
  last_ = row;
  if (axes_.size() < 2) return;
  const std::vector<int64_t> index = map_.Locate(row, 0).index;
  for (const int axis : axes_) {
    seen_[axis].resize(map_.shape[axis]);
    seen_[axis][index[axis]] = true;
  }
  if (has_distances_) {
    const int64_t queries = map_.shape.end()[-2];
    distances_.resize(queries + map_.shape.back() - 1);
    distances_[index.back() - index.end()[-2] + queries - 1] = true;
  }
}

std::vector<int64_t> RowSet::IndicesAlong(int axis) const {
  std::vector<int64_t> indices;
  for (int64_t i = 0; i < std::ssize(seen_[axis]); ++i) {
    if (seen_[axis][i]) indices.push_back(i);
  }
  return indices;
}

// Whether most combinations of the indices that occur are in the set.
bool RowSet::IsBlock() const {
  double size = 1;
  for (const int axis : axes_) size *= IndicesAlong(axis).size();
  return count_ >= 0.75 * size;
}

// Few faults show at position 0, so lacking only that does not count.
std::vector<int> RowSet::RestrictedAxes() const {
  std::vector<int> restricted;
  for (const int axis : axes_) {
    const bool may_be_sequence =
        map_.KindOf(axis) == AxisKind::kToken ||
        (map_.KindOf(axis) == AxisKind::kUnknown && axis == axes_.back());
    if (std::count(seen_[axis].begin() + (may_be_sequence ? 1 : 0),
                   seen_[axis].end(), false) > 0) {
      restricted.push_back(axis);
    }
  }
  return restricted;
}

// Empty unless the rows fill some of the diagonals of queries by keys. The last
// query is at the last key.
std::vector<int64_t> RowSet::WholeDistances() const {
  if (distances_.empty()) return {};
  const int64_t queries = map_.shape.end()[-2];
  const int64_t keys = map_.shape.back();
  std::vector<int64_t> distances;
  int64_t cells = 0;
  for (int64_t i = 0; i < std::ssize(distances_); ++i) {
    if (!distances_[i]) continue;
    distances.push_back(i - (keys - 1));
    cells += std::min({i + 1, queries, keys, std::ssize(distances_) - i});
  }
  const int64_t batch = total_ / (queries * keys);
  if (count_ < 3 || count_ < 0.9 * cells * batch) return {};
  return distances;
}

bool RowSet::IsRegular() const {
  if (axes_.size() > 1) {
    if (!WholeDistances().empty()) return true;
    // A few scattered rows are a block too, but one that fills no axis.
    const size_t restricted = RestrictedAxes().size();
    return IsBlock() && restricted > 0 &&
           count_ >= (restricted < axes_.size() ? 2 : 8);
  }
  if (count_ > 1 && (count_ - 1) * stride_ != last_ - first_) return false;
  if (stride_ > 1) return count_ > 4;
  return (first_ == 0) != (last_ == total_ - 1) && first_ != 1;
}

std::string RowSet::InWords() const {
  if (count_ == 0) return "";
  if (axes_.size() < 2) {
    const bool tokens =
        !axes_.empty() && map_.KindOf(axes_[0]) == AxisKind::kToken;
    if (stride_ < 2 || !IsRegular()) {
      if (!tokens) return "";
      if (count_ == 1) return absl::StrCat("token ", first_);
      return absl::StrCat(count_, " tokens from ", first_, " to ", last_);
    }
    return absl::StrCat(tokens ? "tokens " : "rows ", first_, ", ",
                        first_ + stride_, ", ..., ", last_);
  }
  if (const std::vector<int64_t> distances = WholeDistances();
      !distances.empty()) {
    return Listed("distance", "distances", distances) + " (key minus query)";
  }
  std::vector<std::string> parts;
  for (const int axis : IsBlock() ? RestrictedAxes() : std::vector<int>()) {
    parts.push_back(
        EntriesInWords(map_.KindOf(axis), axis, IndicesAlong(axis)));
  }
  if (!parts.empty()) return absl::StrJoin(parts, ", ");
  return absl::StrCat(count_, " of the ", total_, " rows of ",
                      FormatShape(map_.shape));
}

std::string ChannelsInWords(const Rows& rows,
                            const std::vector<int>& channels) {
  const TensorMap map = rows.Map();
  // Of the axes that a row runs along, the longest holds the channels.
  const Place first = map.Locate(0, 0);
  const Place last = map.Locate(0, rows.width - 1);
  int axis = map.shape.size() - 1;
  for (int other = axis - 1; other >= 0; --other) {
    if (last.index[other] - first.index[other] >
        last.index[axis] - first.index[axis]) {
      axis = other;
    }
  }
  std::set<int64_t> indices;
  for (const int channel : channels) {
    indices.insert(map.Locate(0, channel).index[axis]);
  }
  const bool heads = map.KindOf(axis) == AxisKind::kHead;
  return Listed(heads ? "head" : "channel", heads ? "heads" : "channels",
                {indices.begin(), indices.end()});
}

}  // namespace posenc::diagnose
