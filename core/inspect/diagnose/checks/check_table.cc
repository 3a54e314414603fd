#include "core/inspect/diagnose/checks/check_table.h"

#include <algorithm>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/health.h"
#include "core/inspect/diagnose/explain/swapped_axes.h"
#include "core/inspect/diagnose/read/embeddings.h"
#include "core/inspect/diagnose/report/position_findings.h"
#include "core/tensor/dtype.h"

namespace posenc::diagnose {
namespace {

using TakeTableIdentity =
    std::function<void(std::optional<IdentifiedSpec>, Outcome)>;

// The position of each row, or nothing if their number does not fit. Unless the
// rows are the cells of one grid, each entry of a batch has the same ones.
std::optional<RowPositions> PlaceRows(const DumpedTable& table,
                                      const GivenPositions& given,
                                      bool one_grid) {
  const RowPositions& own = given.placement;
  const int64_t rows = table.rows.count;
  const int64_t period = own.count > 0 ? own.count
                         : one_grid    ? rows
                                       : table.period;
  if (period != rows && period != table.period) return std::nullopt;
  if (period == rows) return RowPositions{rows, own.axes, own.at};
  return RowPositions{rows, own.axes, [at = own.at, period](int64_t row) {
                        return at(row % period);
                      }};
}

// T5's buckets are usually a matrix of queries by keys.
RowPositions KeyMinusQuery(const DumpedTable& table) {
  return {table.rows.count, 1, [keys = table.period](int64_t row) {
            const int64_t query = row / keys;
            return Point{static_cast<double>(row % keys - query)};
          }};
}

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
        "give a table with a row for each position, not frequencies or a "
        "flattened table";
  } else if (rotary.rotary_dim() != rotary.head_dim()) {
    finding.fix = absl::StrCat("build it for the ", rotary.rotary_dim(),
                               " channels that turn, and not for all ",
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

// What there is to say of a table in which nothing was found.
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
        "The row at position 0 is right, but it would be with any frequencies; "
        "dump more positions.";
  } else if (formula->arrangement.repeat == Arrangement::kWholeTwice &&
             formula->spec.rotary().pairing() == v1::PAIRING_INTERLEAVED) {
    outcome.unknown = true;
    outcome.summary =
        "The angles are right, but they are repeated in two halves and this "
        "encoding pairs neighbours, which is a fault unless a later step "
        "reorders them, as transformers does for GLM and DeepSeek; diagnose "
        "queries before and after the rotation to tell.";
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

bool CoversGrid(const v1::EncodingSpec& spec) {
  return spec.has_grid() || spec.learned().resampling().shape_size() > 1;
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
    return then(Outcome::Fault(
        CountFinding(table, given.placement.count, "the positions number")));
  }
  if (!given.stated) {
    const auto length = reference.checked().signature().domain.length;
    if (CoversGrid(spec) && length && *length != table.rows.count) {
      if (*length != table.period) {
        return then(
            Outcome::Fault(CountFinding(table, *length, "the grid has")));
      }
      positions = PlaceRows(table, given, /*one_grid=*/false);
    }
    if (spec.has_t5_buckets()) positions = KeyMinusQuery(table);
    // One axis alone holds the slopes, which are the biases at position 1.
    if (spec.has_alibi() && dumps.values.shape().size() == 1 &&
        table.rows.count == 1) {
      positions = positions->Moved([](const Point&) { return Point{1}; });
    }
  }
  if (std::optional<Finding> overrun = FindOverrun(reference, *positions)) {
    return then(Outcome::Fault(*std::move(overrun)));
  }
  CompareAndExplain(session, table.rows,
                    ExpectSpec(session, reference, formula, {*positions}),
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

// With no positions to hold them to, rows may be at any that are distinct.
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

void IdentifyRows(Session& session, const TableDumps& dumps,
                  const DumpedTable& table, const GivenPositions& given,
                  TakeTableIdentity then) {
  const bool integers = !IsFloat(dumps.values.dump.info().dtype());
  std::optional<RowPositions> positions =
      PlaceRows(table, given, /*one_grid=*/false);
  if (!positions) {
    return then({}, Outcome::Fault(CountFinding(table, given.placement.count,
                                                "the positions number")));
  }
  if (integers && !given.stated) positions = KeyMinusQuery(table);
  if (table.rows.count < kFewestRowsToIdentify) return then({}, {});
  Identify(
      session, table.rows,
      [&session, table, positions, integers](const Sample& sample) {
        return FitTable(session, table, *positions, integers, sample);
      },
      [=, then = std::move(then)](std::optional<IdentifiedSpec> identity,
                                  Outcome outcome) {
        if (identity && !given.stated) AllowScatteredRows(table, outcome);
        if (identity && identity->spec.has_rotary() &&
            identity->formula->arrangement.repeat == Arrangement::kOnce) {
          outcome.notes.emplace_back(
              "The pairing is a guess: a table with one column for each pair "
              "does not show it.");
        }
        if (identity && identity->spec.has_rotary() && !table.rotary &&
            identity->formula->arrangement.order ==
                Arrangement::kCosineSinePairs) {
          outcome.notes.emplace_back(
              "Each cosine stands before its sine, as in a complex number; if "
              "this table is to be added to embeddings, the two are swapped.");
        }
        NotePrecision(dumps, table, outcome);
        then(std::move(identity), std::move(outcome));
      });
}

// A table that misses a formula by a hair was hardly learned from scratch.
void LookForNearFormula(Session& session, const TableDumps& dumps,
                        DumpedTable table, Outcome health,
                        const TakeTableIdentity& then) {
  const double size = TypicalSize(Sample::Spread(table.rows));
  table.rows = WithMoreSlack(std::move(table.rows), {.absolute = size / 100});
  IdentifyRows(
      session, dumps, table, {Consecutive(0)},
      [then, health = std::move(health)](
          const std::optional<IdentifiedSpec>& identity, const Outcome& near) {
        Outcome outcome = health;
        if (identity && near.findings.empty() && near.details.has_max_error()) {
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
                  const DumpedTable& table, const TakeTableIdentity& then) {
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
        if (outcome.unknown || !outcome.findings.empty()) {
          return then({}, std::move(outcome));
        }
        LookForNearFormula(session, dumps, table, std::move(outcome), then);
      });
}

}  // namespace

void CheckTable(Session& session, const TableDumps& dumps,
                const Reference& reference, const GivenPositions& given,
                Continuation then) {
  const v1::EncodingSpec& spec = reference.spec();
  if (!given.stated && !CoversGrid(spec) && !spec.has_alibi() &&
      !spec.has_t5_buckets()) {
    std::optional<Finding> finding = FindSequenceFirst(dumps);
    // A rotary table has its cosines and sines along an axis of two.
    if (finding &&
        !(spec.has_rotary() && !dumps.sines && dumps.values.shape()[1] == 2)) {
      return then(Outcome::Fault(*std::move(finding)));
    }
  }
  DumpedTable table = DumpedTable::Read(dumps, &spec);
  if (table.rotary && table.rotary->repeat == Arrangement::kEachTwice &&
      spec.rotary().pairing() == v1::PAIRING_HALF) {
    table.rotary->repeat = Arrangement::kWholeTwice;
  }
  const std::optional<Formula> formula = Formula::Of(spec, table.rotary);
  const int width =
      formula ? formula->model.channels.size() : reference.width();

  // What nothing explains may be the transpose, or some other encoding.
  const auto look_further = [=, &session,
                             then = std::move(then)](Outcome plain) {
    if (!IsUnexplained(plain)) return then(std::move(plain));
    const auto name_it = [=, &session] {
      IdentifyRows(
          session, dumps, DumpedTable::Read(dumps, nullptr), {Consecutive(0)},
          [=](const std::optional<IdentifiedSpec>& identity,
              const Outcome& own) {
            Outcome outcome = plain;
            if (identity && own.findings.empty()) {
              outcome.notes.push_back("What it is instead: " + own.summary);
              *outcome.details.mutable_fitted_spec() = identity->spec;
            }
            *outcome.details.mutable_spec() = reference.spec();
            then(std::move(outcome));
          });
    };
    const bool right_width = table.rows.width == reference.width();
    const std::optional<DumpedTable> other =
        right_width ? ReadByColumns(dumps) : DumpedTable::ReadTransposed(dumps);
    if (!other || other->rows.width != reference.width()) return name_it();
    CheckRows(session, dumps, *other, reference, Formula::Of(reference.spec()),
              given, [=](Outcome outcome) {
                if (IsUnexplained(outcome)) return name_it();
                outcome.findings.insert(
                    outcome.findings.begin(),
                    right_width && other->rows.count != other->rows.width
                        ? ByColumnsFinding()
                        : TransposedFinding(dumps));
                then(std::move(outcome));
              });
  };
  if (table.rows.width != width) {
    return look_further(
        Outcome::Fault(WidthFinding(dumps, reference, table.rows.width)));
  }
  CheckRows(session, dumps, table, reference, formula, given, look_further);
}

void IdentifyTable(Session& session, const TableDumps& dumps,
                   const GivenPositions& given, const TakeTableIdentity& then) {
  if (const auto finding = FindSequenceFirst(dumps); finding && !given.stated) {
    return then({}, Outcome::Unknown(Sentence(
                        absl::StrCat(finding->fault, "; ", finding->fix))));
  }
  const DumpedTable table = DumpedTable::Read(dumps, nullptr);
  const auto try_transposed = [=, &session] {
    const std::optional<DumpedTable> other = DumpedTable::ReadTransposed(dumps);
    if (!other) return ReportHealth(session, dumps, table, then);
    IdentifyRows(
        session, dumps, *other, given,
        [=, &session](std::optional<IdentifiedSpec> identity, Outcome outcome) {
          if (!identity || !outcome.findings.empty()) {
            return ReportHealth(session, dumps, table, then);
          }
          // ALiBi's biases are usually kept with the heads first.
          if (!identity->spec.has_alibi()) {
            outcome.findings = {TransposedFinding(dumps)};
          }
          then(std::move(identity), std::move(outcome));
        });
  };
  IdentifyRows(session, dumps, table, given,
               [=](std::optional<IdentifiedSpec> identity, Outcome outcome) {
                 if (!identity && outcome.findings.empty()) {
                   return try_transposed();
                 }
                 then(std::move(identity), std::move(outcome));
               });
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
