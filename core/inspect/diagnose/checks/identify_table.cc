#include "core/inspect/diagnose/checks/identify_table.h"

#include <utility>
#include <vector>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/compare/health.h"
#include "core/inspect/diagnose/explain/swapped_axes.h"
#include "core/inspect/diagnose/predict/formula.h"
#include "core/inspect/diagnose/read/positions.h"
#include "core/inspect/diagnose/report/table_findings.h"
#include "core/inspect/diagnose/report/wording.h"
#include "core/tensor/dtype.h"

namespace posenc::diagnose {
namespace {

std::optional<IdentifiedSpec> FitTable(Session& session,
                                       const DumpedTable& table,
                                       const RowPositions& positions,
                                       bool integers, const Sample& sample) {
  const RowContext context = {positions};
  if (integers) return FitBuckets(session, sample, context);
  std::vector<StartingPoint> starts;
  if (table.rotary) {
    const Arrangement::Repeat repeat = table.rotary->repeat;
    const v1::EncodingSpec spec =
        PlainRotary(table.rows.width / (repeat == Arrangement::kOnce ? 1 : 2),
                    repeat == Arrangement::kEachTwice ||
                            table.rotary->order == Arrangement::kCosineSinePairs
                        ? v1::PAIRING_INTERLEAVED
                        : v1::PAIRING_HALF);
    const std::optional<Formula> formula = Formula::Of(spec, table.rotary);
    if (formula && positions.axes == 1) {
      starts.push_back({*formula, context, /*keeps_channels=*/true});
    }
  } else {
    starts =
        StartingPointsFor(table.rows, context, Consecutive(table.rows.count));
  }
  return FitStartingPoints(starts, sample);
}

// If the request gives no positions, rows may be at any distinct positions.
void AllowScatteredRows(const DumpedTable& table, Outcome& outcome) {
  if (outcome.findings.size() != 1) return;
  const Finding& finding = outcome.findings[0];
  if (finding.code != v1::FINDING_CODE_WRONG_POSITION_IDS ||
      !finding.equivalents.empty() ||
      2 * finding.evidence.rows <= table.rows.count) {
    return;
  }
  outcome.findings.clear();
  outcome.details.clear_error_map();
  outcome.details.clear_max_error();
  *outcome.details.mutable_fitted_spec() = outcome.details.spec();
  outcome.notes.emplace_back(
      "The rows are not at consecutive positions; give the positions to have "
      "them checked.");
}

// A table that is very close to a formula was probably not learned from
// scratch.
void LookForNearFormula(Session& session, const TableDumps& dumps,
                        DumpedTable table, Outcome health,
                        const TakeTableSpec& then) {
  const double size = TypicalSize(Sample::Spread(table.rows));
  table.rows = WithMoreSlack(std::move(table.rows), {.absolute = size / 100});
  IdentifyRows(
      session, dumps, table, {Consecutive(0)},
      [then, health = std::move(health)](
          const std::optional<IdentifiedSpec>& identified,
          const Outcome& near) {
        Outcome outcome = health;
        if (identified && near.findings.empty() &&
            near.details.has_max_error()) {
          outcome.unknown = true;
          outcome.summary = absl::StrCat(
              "The table is within ", Show(near.details.max_error(), 2),
              " of a formula, which is more than its dtype explains: it may "
              "have been rounded, approximated or trained a little; give the "
              "spec to have it checked.");
          outcome.notes = {"The formula: " + near.summary};
        }
        then({}, std::move(outcome));
      });
}

void ReportHealth(Session& session, const TableDumps& dumps,
                  const DumpedTable& table, const TakeTableSpec& then) {
  if (!IsFloat(dumps.values.dump.info().dtype())) {
    return then({},
                Outcome::Unknown("These integers are none of the usual T5 "
                                 "buckets; give the spec and the positions."));
  }
  CheckHealth(
      session, table.rows, table.period, [=, &session](Outcome outcome) {
        if (table.rows.count < kFewestRowsToIdentify) {
          outcome.summary = absl::StrCat(
              "Many encodings would give ", Counted(table.rows.count, "row"),
              " like this; dump more positions, or give the spec.");
        } else if (table.rows.width == 1) {
          outcome.unknown = true;
          outcome.summary =
              absl::StrCat("The shape ", dumps.ShapeInWords(),
                           " is a list of numbers; reshape it to a row for "
                           "each position, or give the spec.");
          outcome.notes.clear();
        }
        NotePrecision(dumps, table, outcome);
        if (!outcome.findings.empty() || table.rows.width == 1 ||
            table.rows.count < kFewestRowsToIdentify) {
          return then({}, std::move(outcome));
        }
        LookForNearFormula(session, dumps, table, std::move(outcome), then);
      });
}

}  // namespace

void IdentifyRows(Session& session, const TableDumps& dumps,
                  const DumpedTable& table, const GivenPositions& given,
                  TakeTableSpec then) {
  const bool integers = !IsFloat(dumps.values.dump.info().dtype());
  std::optional<RowPositions> positions =
      PlaceRows(table, given, /*one_grid=*/false);
  if (!positions) {
    return then({}, Outcome::Fault(CountFinding(table, given.placement.count,
                                                "the number of positions is")));
  }
  if (integers && !given.stated) positions = KeyMinusQuery(table);
  if (table.rows.count < kFewestRowsToIdentify) return then({}, {});
  Identify(
      session, table.rows,
      [&session, table, positions, integers](const Sample& sample) {
        return FitTable(session, table, *positions, integers, sample);
      },
      [=, then = std::move(then)](std::optional<IdentifiedSpec> identified,
                                  Outcome outcome) {
        if (identified && !given.stated) AllowScatteredRows(table, outcome);
        if (identified && identified->spec.has_rotary() &&
            identified->formula->arrangement.repeat == Arrangement::kOnce) {
          outcome.notes.emplace_back(
              "The pairing is a guess: a table with one column for each pair "
              "does not show it.");
        }
        if (identified && identified->spec.has_rotary() && !table.rotary &&
            identified->formula->arrangement.order ==
                Arrangement::kCosineSinePairs) {
          outcome.notes.emplace_back(
              "Each cosine comes before its sine, as in a complex number; if "
              "this table is to be added to embeddings, the two are swapped.");
        }
        NotePrecision(dumps, table, outcome);
        then(std::move(identified), std::move(outcome));
      });
}

void IdentifyTable(Session& session, const TableDumps& dumps,
                   const GivenPositions& given, const TakeTableSpec& then) {
  if (const auto finding = FindSequenceFirst(dumps); finding && !given.stated) {
    return then({}, Outcome::Unknown(Sentence(
                        absl::StrCat(finding->fault, "; ", finding->fix))));
  }
  const DumpedTable table = DumpedTable::Read(dumps, nullptr);
  const auto try_transposed = [=, &session] {
    const std::optional<DumpedTable> other = DumpedTable::ReadTransposed(dumps);
    if (!other) return ReportHealth(session, dumps, table, then);
    IdentifyRows(session, dumps, *other, given,
                 [=, &session](std::optional<IdentifiedSpec> identified,
                               Outcome outcome) {
                   if (!identified || !outcome.findings.empty()) {
                     return ReportHealth(session, dumps, table, then);
                   }
                   // ALiBi's biases are usually kept with the heads first.
                   if (!identified->spec.has_alibi()) {
                     outcome.findings = {TransposedFinding(dumps)};
                   }
                   then(std::move(identified), std::move(outcome));
                 });
  };
  IdentifyRows(session, dumps, table, given,
               [=](std::optional<IdentifiedSpec> identified, Outcome outcome) {
                 if (!identified && outcome.findings.empty()) {
                   return try_transposed();
                 }
                 then(std::move(identified), std::move(outcome));
               });
}

}  // namespace posenc::diagnose
