#include "core/inspect/diagnose/report/table_findings.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/predict/wave_model.h"
#include "core/inspect/diagnose/report/position_findings.h"
#include "core/inspect/diagnose/report/wording.h"
#include "core/tensor/dtype.h"

namespace posenc::diagnose {

Finding CountFinding(const DumpedTable& table, int64_t wanted,
                     const std::string& what) {
  return {v1::FINDING_CODE_SHAPE_MISMATCH,
          absl::StrCat("the table has ", Counted(table.rows.count, "row"),
                       ", but ", what, " ", wanted),
          std::abs(table.rows.count - wanted) <= 2
              ? "look for a class token, a padding row or an offset"
              : "give one position for each row",
          {},
          {{"rows", table.rows.count}, {"expected_rows", wanted}}};
}

Finding WidthFinding(const TableDumps& dumps, const Reference& reference,
                     int width) {
  const v1::RotarySpec& rotary = reference.spec().rotary();
  Finding finding = {
      v1::FINDING_CODE_SHAPE_MISMATCH,
      absl::StrCat("the table has the shape ", dumps.ShapeInWords(),
                   ", but a row of this encoding has ",
                   reference.spec().has_rotary()
                       ? absl::StrCat(rotary.rotary_dim() / 2,
                                      " cosines and as many sines")
                       : Counted(reference.width(), "channel")),
      "build it with that width, or correct the spec",
      {},
      {{"width", width}, {"expected_width", reference.width()}}};
  if (dumps.values.shape().size() == 1) {
    finding.fix =
        "give a table that is not flattened, or one frequency for each pair";
  } else if (rotary.rotary_dim() != rotary.head_dim()) {
    finding.fix = absl::StrCat("build it for the ", rotary.rotary_dim(),
                               " channels that are rotated, and not for all ",
                               rotary.head_dim());
  }
  return finding;
}

void NotePrecision(const TableDumps& dumps, const DumpedTable& table,
                   Outcome& outcome) {
  const v1::Dtype stored = dumps.values.dump.info().dtype();
  outcome.details.set_precision(IsFloat(stored) ? DtypeOf(table.format)
                                                : stored);
  if (table.format == dumps.values.stored_format() ||
      !outcome.findings.empty() ||
      (outcome.details.has_max_error() && outcome.details.max_error() == 0)) {
    return;
  }
  outcome.notes.push_back(
      absl::StrCat("The values are ", FormatName(table.format),
                   " numbers that were widened to ", DtypeName(stored), "."));
}

void SummarizeMatch(const DumpedTable& table,
                    const std::optional<Formula>& formula,
                    const RowPositions& positions, Outcome& outcome) {
  outcome.summary = absl::StrCat(
      "The table is this encoding in ",
      table.rows.count == 1 ? "its one row"
                            : absl::StrCat("all ", table.rows.count, " rows"),
      "; the largest error is ", Show(outcome.details.max_error(), 2), ".");
  if (!formula) return;
  const Sample sample = Sample::Spread(table.rows);
  if (AreAllAtZero(*formula, positions, sample)) {
    outcome.unknown = true;
    outcome.summary =
        "The row at position 0 is right, but that does not test the "
        "frequencies; "
        "dump more positions.";
  } else if (formula->arrangement.repeat == Arrangement::kWholeTwice &&
             formula->spec.rotary().pairing() == v1::PAIRING_INTERLEAVED) {
    outcome.unknown = true;
    outcome.summary =
        "The angles are right, but they are repeated in two halves, and this "
        "encoding pairs neighbours. That is a fault unless a later step "
        "reorders them, as transformers does for GLM and DeepSeek. To find "
        "out, diagnose queries before and after the rotation.";
  }
  if (table.rotary && table.rotary->order == Arrangement::kSinesFirst) {
    outcome.notes.emplace_back(
        "A row holds the sines and then the cosines, as GPT-J's does; the code "
        "that reads it must split it that way.");
  }
  if (formula->model.linear && formula->model.rounding == Rounding() &&
      AnyNeighboursMerge(sample, positions)) {
    outcome.notes.push_back(absl::StrCat(
        "Some neighbouring positions get the same biases, because ",
        FormatName(table.format),
        " cannot tell them apart; keep the biases in float32, unless the model "
        "was trained this way."));
  }
}

bool AreAllAtZero(const Formula& formula, const RowPositions& positions,
                  const Sample& sample) {
  const RowPositions coordinates = formula.Coordinates(positions);
  return formula.model.offsets == Point{} &&
         std::all_of(
             sample.numbers.begin(), sample.numbers.end(),
             [&](int64_t row) { return coordinates.at(row) == Point{}; });
}

std::optional<Finding> FindOverrun(const Reference& reference,
                                   const RowPositions& positions) {
  const PositionDomain& domain = reference.checked().signature().domain;
  if (!domain.length || positions.axes > 1) return std::nullopt;
  // Lists were checked with the header, so only a range can end too late.
  const double last = positions.at(positions.count - 1)[0];
  if (last <= domain.highest()) return std::nullopt;
  return Finding{
      v1::FINDING_CODE_SHAPE_MISMATCH,
      absl::StrCat("the rows reach position ", Show(last),
                   ", but the encoding has none from position ", *domain.length,
                   " on"),
      absl::StrCat("keep to ", *domain.length, " tokens, or resize the table"),
      {},
      {{"capacity", *domain.length}}};
}

}  // namespace posenc::diagnose
