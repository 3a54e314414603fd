#include "core/inspect/diagnose/checks/check_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/checks/identify_table.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/expectation.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/explain/swapped_axes.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/read/positions.h"
#include "core/inspect/diagnose/report/table_findings.h"

namespace posenc::diagnose {
namespace {

bool CoversGrid(const v1::EncodingSpec& spec) {
  return spec.has_grid() || spec.relative_index().has_window() ||
         spec.learned().resampling().shape_size() > 1;
}

// The table has the right width.
void CheckRows(Session& session, const TableDumps& dumps,
               const DumpedTable& table, const Reference& reference,
               const std::optional<Formula>& formula,
               const GivenPositions& given, Continuation then) {
  const v1::EncodingSpec& spec = reference.spec();
  std::optional<RowPositions> positions =
      PlaceRows(table, given, CoversGrid(spec));
  if (!positions) {
    return then(Outcome::Fault(CountFinding(table, given.placement.count,
                                            "the number of positions is")));
  }
  Rows rows = table.rows;
  if (!given.stated) {
    const auto length = reference.checked().signature().domain.length;
    if (CoversGrid(spec) && length && *length != table.rows.count) {
      if (*length != table.period) {
        return then(
            Outcome::Fault(CountFinding(table, *length, "the grid has")));
      }
      positions = PlaceRows(table, given, /*one_grid=*/false);
    }
    if (HoldsIndices(spec) && !CoversGrid(spec)) {
      positions = KeyMinusQuery(table);
      NameQueriesAndKeys(rows);
    }
  }
  if (std::optional<Finding> overrun = FindOverrun(reference, *positions)) {
    return then(Outcome::Fault(*std::move(overrun)));
  }
  CompareAndExplain(session, rows,
                    ExpectSpec(session, reference, formula, {*positions}, rows),
                    [=, then = std::move(then)](Outcome outcome) {
                      NotePrecision(dumps, table, outcome);
                      if (outcome.findings.empty()) {
                        SummarizeMatch(table, formula, *positions, outcome);
                      }
                      then(std::move(outcome));
                    });
}

bool IsUnexplained(const Outcome& outcome) {
  return outcome.Has(v1::FINDING_CODE_MISMATCH) ||
         outcome.Has(v1::FINDING_CODE_SHAPE_MISMATCH);
}

}  // namespace

void CheckTable(Session& session, const TableDumps& dumps,
                const Reference& reference, const GivenPositions& given,
                Continuation then) {
  const v1::EncodingSpec& spec = reference.spec();
  if (!given.stated && !CoversGrid(spec) && !IsAttentionBias(spec)) {
    std::optional<Finding> finding = FindSequenceFirst(dumps);
    // A rotary table has its cosines and sines along an axis of two.
    if (finding &&
        !(spec.has_rotary() && !dumps.sines && dumps.values.shape()[1] == 2)) {
      return then(Outcome::Fault(*std::move(finding)));
    }
  }
  DumpedTable table = DumpedTable::Read(dumps, &spec);
  if (table.rotary && table.rotary->repeat == Arrangement::kEachTwice &&
      spec.rotary().pairing() != v1::PAIRING_INTERLEAVED) {
    table.rotary->repeat = Arrangement::kWholeTwice;
  }
  const std::optional<Formula> formula = Formula::Of(spec, table.rotary);
  const int width =
      formula ? formula->model.channels.size() : reference.width();

  // An unexplained table may be transposed, or be another encoding.
  const auto explain_further = [=, &session,
                                then = std::move(then)](Outcome plain) {
    if (!IsUnexplained(plain)) return then(std::move(plain));
    const auto identify = [=, &session] {
      IdentifyRows(
          session, dumps, DumpedTable::Read(dumps, nullptr), {Consecutive(0)},
          [=](const std::optional<IdentifiedSpec>& identified,
              const Outcome& own) {
            Outcome outcome = plain;
            if (identified && own.findings.empty()) {
              outcome.notes.push_back("What it is instead: " + own.summary);
              *outcome.details.mutable_fitted_spec() = identified->spec;
            }
            *outcome.details.mutable_spec() = reference.spec();
            then(std::move(outcome));
          });
    };
    const bool right_width = table.rows.width == reference.width();
    const std::optional<DumpedTable> other =
        right_width ? ReadByColumns(dumps) : DumpedTable::ReadTransposed(dumps);
    if (!other || other->rows.width != reference.width()) return identify();
    CheckRows(session, dumps, *other, reference, Formula::Of(reference.spec()),
              given, [=](Outcome outcome) {
                if (IsUnexplained(outcome)) return identify();
                outcome.findings.insert(
                    outcome.findings.begin(),
                    right_width && other->rows.count != other->rows.width
                        ? ByColumnsFinding()
                        : TransposedFinding(dumps));
                then(std::move(outcome));
              });
  };
  if (table.rows.width != width) {
    return explain_further(
        Outcome::Fault(WidthFinding(dumps, reference, table.rows.width)));
  }
  CheckRows(session, dumps, table, reference, formula, given, explain_further);
}

}  // namespace posenc::diagnose
