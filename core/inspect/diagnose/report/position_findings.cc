#include "core/inspect/diagnose/report/position_findings.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/inspect/diagnose/common/round_numbers.h"

namespace posenc::diagnose {
namespace {

template <typename Test>
bool AllIds(const std::vector<FoundId>& ids, const Test& test) {
  return std::all_of(ids.begin(), ids.end(), [&](const FoundId& id) {
    return test(id.given[0], id.found[0]);
  });
}

// Whether two rows that should differ are at one position.
bool AnyCollide(const std::vector<FoundId>& ids) {
  std::map<Point, Point> given_at;
  return std::any_of(ids.begin(), ids.end(), [&](const FoundId& id) {
    return given_at.emplace(id.found, id.given).first->second != id.given;
  });
}

// Patterns of one axis in which positions merge.
std::optional<Finding> MergedIds(const std::vector<FoundId>& ids,
                                 const RowPositions& placement) {
  for (const Format format : {Format::kBfloat16, Format::kFloat16}) {
    // Code that counts in 16 bits may round more than once.
    if (AllIds(ids, [&](double given, double found) {
          return found == RoundTo(format, found) &&
                 std::abs(found - given) <= Epsilon(format) * std::abs(given);
        })) {
      return CollisionFinding(format, placement);
    }
  }
  if (!AnyCollide(ids)) return std::nullopt;
  const double last = ids.back().found[0];
  if (AllIds(ids, [&](double given, double found) {
        return found == std::min(given, last);
      })) {
    return Finding{
        v1::FINDING_CODE_POSITION_COLLISION,
        absl::StrCat("every position after ", Show(last), " gets the row of ",
                     Show(last)),
        "make the table long enough instead of clamping its index",
        {v1::FINDING_CODE_WRONG_POSITION_IDS, v1::FINDING_CODE_CONSTANT_ROWS},
        {{"limit", last}}};
  }
  for (int divisor = 2; divisor <= 32; ++divisor) {
    if (!AllIds(ids, [&](double given, double found) {
          return found == std::floor(given / divisor);
        })) {
      continue;
    }
    return Finding{v1::FINDING_CODE_POSITION_COLLISION,
                   absl::StrCat("positions are divided by ", divisor,
                                " and rounded down, so ", divisor,
                                " at a time share a row"),
                   "look for an integer division or a cast to an integer",
                   {v1::FINDING_CODE_WRONG_POSITION_IDS},
                   {{"divisor", divisor}}};
  }
  return std::nullopt;
}

// Whether the expected ids stand still at `index` as they do over padding:
// at 0 or 1, and not in the middle of a count.
bool IsPadding(const std::vector<FoundId>& ids, size_t index) {
  const double id = ids[index].given[0];
  return (id == 0 || id == 1) && ids[index - 1].given[0] == id &&
         (index < 2 || ids[index - 2].given[0] >= id);
}

// `first` is the first id that is wrong.
std::string IdsFix(const std::vector<FoundId>& ids, size_t first, int axes) {
  const char* const pass_ids = "pass the intended position ids to the encoding";
  if (axes > 1) return pass_ids;
  if (AllIds(ids, [](double given, double found) {
        return std::abs(found) == std::abs(given);
      })) {
    return "the sign is lost, so look for an abs() or a subtraction in the "
           "wrong order";
  }
  const FoundId& id = ids[first];
  if (first == 0 || ids[first - 1].row != id.row - 1) return pass_ids;
  const double given_step = id.given[0] - ids[first - 1].given[0];
  const double found_step = id.found[0] - ids[first - 1].found[0];
  const bool is_sequence =
      AllIds(ids, [](double given, double) { return given >= 0; });
  const bool restarts = given_step < 0 && id.given[0] <= 1;
  if (found_step == 1 && is_sequence && (restarts || IsPadding(ids, first))) {
    return "the ids keep counting where they should restart or skip padding, "
           "so build them from the attention mask or the packed lengths";
  }
  if (found_step == 1) {
    return "the encoding counts the tokens there, so make it read the position "
           "ids instead";
  }
  if (is_sequence && given_step == 1 && found_step < 0 &&
      id.found[0] == ids[0].found[0]) {
    return "the ids restart there, so look for a wrapped index, or if "
           "the sequences are packed, give their positions";
  }
  return pass_ids;
}

}  // namespace

std::string ShowPosition(const Point& position, int axes) {
  const std::string list = absl::StrJoin(
      position.begin(), position.begin() + axes, ", ",
      [](std::string* out, double coordinate) { *out += Show(coordinate); });
  return axes == 1 ? list : absl::StrCat("(", list, ")");
}

bool AnyNeighboursMerge(const Sample& sample, const RowPositions& placement) {
  for (int i = 1; i < sample.size(); ++i) {
    if (sample.rows[i].values == sample.rows[i - 1].values &&
        placement.at(sample.numbers[i]) !=
            placement.at(sample.numbers[i - 1])) {
      return true;
    }
  }
  return false;
}

Finding ShiftFinding(const Point& shift, const RowPositions& placement) {
  const int axes = placement.axes;
  Point first = placement.at(0);
  if (std::isnan(first[0])) first = {};
  Point moved = first;
  for (int axis = 0; axis < axes; ++axis) moved[axis] += shift[axis];
  Finding finding = {
      v1::FINDING_CODE_POSITION_OFFSET,
      absl::StrCat("positions start at ", ShowPosition(moved, axes), ", not ",
                   ShowPosition(first, axes)),
      absl::StrCat("subtract ", ShowPosition(shift, axes), " from them"),
      {v1::FINDING_CODE_WRONG_POSITION_IDS}};
  if (axes > 1) {
    for (int axis = 0; axis < axes; ++axis) {
      finding.fitted[absl::StrCat("offset_", axis)] = shift[axis];
    }
    return finding;
  }
  finding.fitted["offset"] = shift[0];
  if (shift[0] < 0) {
    finding.fix = absl::StrCat("add ", Show(-shift[0]), " to them");
  }
  if (moved[0] == 0) {
    finding.fix += ", and make sure that no cached table ignores the offset";
  }
  return finding;
}

Finding CollisionFinding(Format format, const RowPositions& placement) {
  Finding finding = {
      v1::FINDING_CODE_POSITION_COLLISION,
      absl::StrCat("positions were rounded to ", FormatName(format),
                   format == Format::kFloat16 ? " or TF32" : "",
                   " before the angles were formed"),
      "keep them in float32 or wider, outside autocast, and round only the "
      "result"};
  if (format != Format::kBfloat16) {
    finding.fix += ", and multiply elementwise, since a matmul may use TF32";
  }
  // Counting is for tables of consecutive positions, and is skipped for very
  // long ones.
  constexpr int64_t kMostCounted = 1 << 20;
  if (placement.axes > 1 || placement.count > kMostCounted) return finding;
  int64_t distinct = 1;
  double last = placement.at(0)[0];
  for (int64_t row = 1; row < placement.count; ++row) {
    const double position = placement.at(row)[0];
    if (position <= last) return finding;
    distinct += RoundTo(format, position) != RoundTo(format, last);
    last = position;
  }
  if (distinct == placement.count) return finding;
  absl::StrAppend(&finding.fault, ", so only ", distinct, " of ",
                  placement.count, " stay distinct");
  finding.fitted["distinct_positions"] = distinct;
  return finding;
}

Finding IdsFinding(const std::vector<FoundId>& ids,
                   const RowPositions& placement) {
  constexpr size_t kMostShown = 5;
  const int axes = placement.axes;
  const Point& last = ids.back().found;
  if (AnyCollide(ids) &&
      std::all_of(ids.begin(), ids.end(),
                  [&](const FoundId& id) { return id.found == last; })) {
    return {
        v1::FINDING_CODE_CONSTANT_ROWS,
        "every row is that of position " + ShowPosition(last, axes),
        absl::StrCat(
            "look for an index or a broadcast that leaves out the position",
            last == Point{} ? ", or for frequencies that are all zero" : ""),
        {v1::FINDING_CODE_WRONG_POSITION_IDS,
         v1::FINDING_CODE_POSITION_COLLISION}};
  }
  if (axes == 1) {
    if (std::optional<Finding> merged = MergedIds(ids, placement)) {
      return *merged;
    }
  }
  size_t first = 0;
  while (first + 1 < ids.size() && ids[first].found == ids[first].given) {
    ++first;
  }
  std::vector<std::string> given;
  std::vector<std::string> found;
  for (size_t i = first;
       i < ids.size() && given.size() < kMostShown &&
       ids[i].row - ids[first].row == static_cast<int64_t>(i - first);
       ++i) {
    // The heads of one token share its position.
    if (i > first && ids[i].given == ids[i - 1].given &&
        ids[i].found == ids[i - 1].found) {
      continue;
    }
    given.push_back(ShowPosition(ids[i].given, axes));
    found.push_back(ShowPosition(ids[i].found, axes));
  }
  Finding finding = {
      v1::FINDING_CODE_WRONG_POSITION_IDS,
      absl::StrCat(
          "the rows are those of other positions: the first wrong ones are at ",
          absl::StrJoin(found, ", "), " and should be at ",
          absl::StrJoin(given, ", ")),
      IdsFix(ids, first, axes)};
  if (AnyCollide(ids)) {
    finding.equivalents = {v1::FINDING_CODE_POSITION_COLLISION};
  }
  return finding;
}

}  // namespace posenc::diagnose
