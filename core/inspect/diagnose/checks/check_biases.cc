#include "core/inspect/diagnose/checks/check_biases.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/compare/expectation.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/explain/row_explainer.h"
#include "core/inspect/diagnose/explain/similar_specs.h"

namespace posenc::diagnose {
namespace {

// What ALiBi gives the keys after a query.
enum class LaterKeys { kSigned, kMirrored, kZero };

LaterKeys FindLaterKeys(const Biases& biases, const Rows& rows) {
  if (biases.queries < 2) return LaterKeys::kSigned;
  const int64_t own = biases.first_query;
  const Sample sample =
      Sample::Of(rows, {biases.RowOf(0, own + 1), biases.RowOf(1, own)});
  const Row& later = sample.rows[0];
  if (later.slack[0] == kInfinity) return LaterKeys::kSigned;
  if (later.values[0] == 0) return LaterKeys::kZero;
  return later.values[0] * sample.rows[1].values[0] > 0 ? LaterKeys::kMirrored
                                                        : LaterKeys::kSigned;
}

void CheckAlibi(Session& session, const Question& question,
                const Biases& biases, Continuation then) {
  const Rows rows = biases.LessDiagonal();
  const LaterKeys later = FindLaterKeys(biases, rows);
  const RowContext context = {
      biases.distances.Moved([later](const Point& distance) {
        if (distance[0] <= 0 || later == LaterKeys::kSigned) return distance;
        return Point{later == LaterKeys::kMirrored ? -distance[0] : 0};
      })};
  const auto finish = [later, then = std::move(then)](Outcome outcome) {
    if (later == LaterKeys::kMirrored) {
      outcome.notes.emplace_back(
          "Later keys get the same bias as earlier ones, as in an encoder.");
    }
    if (!outcome.findings.empty()) {
      outcome.notes.emplace_back(
          "Each bias is measured from that of the query's own key, since the "
          "softmax ignores a constant.");
    }
    then(std::move(outcome));
  };
  v1::EncodingSpec spec;
  if (!question.reference) {
    spec.mutable_alibi()->set_heads(rows.width);
    const StartingPoint start = {*Formula::Of(spec), context};
    return Identify(
        session, rows,
        [start](const Sample& sample) {
          return FitStartingPoints({start}, sample);
        },
        [finish](const std::optional<IdentifiedSpec>& identified,
                 Outcome outcome) {
          if (!identified) {
            outcome = Outcome::Unknown(
                "These biases depend on the distance, but are not ALiBi's; "
                "give the spec.");
          } else if (identified->step < 0) {
            outcome.findings.push_back({v1::FINDING_CODE_WRONG_AMPLITUDE,
                                        "the biases grow with the distance, so "
                                        "attention prefers far keys",
                                        "negate them"});
          }
          finish(std::move(outcome));
        });
  }
  // Falcon rounds the bias of each key, which their slack allows for.
  spec = question.reference->spec();
  spec.mutable_alibi()->set_compatibility(v1::COMPATIBILITY_EXACT);
  const absl::StatusOr<Reference> exact = Reference::Open(session, spec);
  if (!exact.ok()) return session.Check(exact.status());
  if (rows.width != exact->width()) {
    return finish(Outcome::Fault(
        {v1::FINDING_CODE_SHAPE_MISMATCH,
         absl::StrCat("the biases have ", rows.width,
                      " heads, but the encoding has ", exact->width()),
         "correct the number of heads, or say which slice of them this is"}));
  }
  CompareAndExplain(
      session, rows,
      ExpectSpec(session, *exact, Formula::Of(spec), context, rows),
      [finish](Outcome outcome) {
        outcome.summary =
            "The biases are ALiBi's for every head, query and key.";
        finish(std::move(outcome));
      });
}

// The row of a table of biases at each index that is known.
using BiasTable = std::function<bool(int64_t index, Row& row)>;

int64_t IndexAt(const Predictor& indices, int64_t number) {
  Row index;
  index.Resize(1);
  indices(number, index, index);
  return index.values[0];
}

Predictor LookUp(Predictor indices, BiasTable table) {
  return [indices = std::move(indices), table = std::move(table)](
             int64_t number, const Row&, Row& row) {
    if (!table(IndexAt(indices, number), row)) {
      for (int c = 0; c < row.width(); ++c) row.Ignore(c);
    }
    return 0.0;
  };
}

// Takes the table from the biases of the first and the last query, which
// between them have every distance. Empty if two indices mostly share a row.
BiasTable TableShownBy(const Biases& biases, const Predictor& indices) {
  constexpr int64_t kMostValues = 1 << 20;
  const auto table = std::make_shared<std::map<int64_t, Row>>();
  std::set<std::vector<double>> distinct;
  const int64_t keys = std::min(biases.keys, kMostValues / biases.rows.width);
  Row row;
  for (const int64_t query : {int64_t{0}, biases.queries - 1}) {
    for (int64_t key = 0; key < keys; ++key) {
      const int64_t number = biases.RowOf(query, key);
      biases.rows.Read(number, row);
      if (row.slack[0] == kInfinity) continue;
      if (table->emplace(IndexAt(indices, number), row).second) {
        distinct.insert(row.values);
      }
    }
  }
  if (3 * distinct.size() < 2 * table->size()) return nullptr;
  return [table](int64_t index, Row& found) {
    const auto entry = table->find(index);
    if (entry != table->end()) found = entry->second;
    return entry != table->end();
  };
}

void CheckLookedUp(Session& session, const Question& question,
                   const Biases& biases, Continuation then) {
  const Reference& reference = *question.reference;
  RowPositions positions = biases.distances;
  if (reference.spec().relative_index().has_window()) {
    const int64_t cells = biases.queries * biases.keys;
    if (const int64_t own = *reference.checked().signature().domain.length;
        own != cells) {
      return then(Outcome::Fault(
          {v1::FINDING_CODE_SHAPE_MISMATCH,
           absl::StrCat("the biases are for ", cells,
                        " pairs of tokens, but the window has ", own),
           "correct the window's shape"}));
    }
    positions.at = [cells](int64_t row) {
      return Point{static_cast<double>(row % cells)};
    };
  }
  BiasTable given;
  if (question.learned_table) {
    const Rows table =
        DumpedTable::Read({*question.learned_table}, nullptr).rows;
    if (table.width != biases.rows.width) {
      return then(
          Outcome::Fault({v1::FINDING_CODE_SHAPE_MISMATCH,
                          absl::StrCat("the biases have ", biases.rows.width,
                                       " heads, but the learned table has ",
                                       table.width, " columns"),
                          "give the table as [indices, heads]"}));
    }
    const Predictor indices = reference.Predict(positions);
    int64_t needed = 0;
    for (const int64_t number :
         Sample::Spread(biases.rows, {biases.RowOf(0, biases.keys - 1),
                                      biases.RowOf(biases.queries - 1, 0)})
             .numbers) {
      needed = std::max(needed, IndexAt(indices, number) + 1);
    }
    if (needed > table.count) {
      return then(Outcome::Fault(
          {v1::FINDING_CODE_SHAPE_MISMATCH,
           absl::StrCat("the biases need row ", needed - 1,
                        " of the learned table, but it has ", table.count,
                        " rows"),
           "give the whole table, or correct the number of indices"}));
    }
    given = [table](int64_t index, Row& row) {
      if (index < table.count) table.Read(index, row);
      return index < table.count;
    };
  }
  const auto predict = [=](const Predictor& indices) -> Predictor {
    const BiasTable table = given ? given : TableShownBy(biases, indices);
    return table ? LookUp(indices, table) : nullptr;
  };
  const auto similar = [=, &session] {
    std::vector<Explanation> explanations =
        ExplanationsFromSimilarSpecs(session, reference, positions);
    for (Explanation& each : explanations) {
      each.predictor = predict(each.predictor);
    }
    std::erase_if(explanations,
                  [](const Explanation& each) { return !each.predictor; });
    return explanations;
  };
  Expectation expectation = {.predictor = predict(reference.Predict(positions)),
                             .spec = reference.spec()};
  if (!expectation.predictor) {
    const std::optional<Explanation> other =
        ExplainByTrying(similar)(Sample::Spread(biases.rows), true);
    return then(Outcome::Fault(
        other ? other->findings[0]
              : Finding{
                    v1::FINDING_CODE_POSITION_COLLISION,
                    "distances that have different indices get the same biases",
                    "check the indices, and that the table of biases is filled",
                    {v1::FINDING_CODE_CONSTANT_ROWS}}));
  }
  expectation.explainers = {
      ExplainByTrying(similar),
      ExplainByFactor(expectation.predictor, 1, RowSource::kTable),
      ExplainByChannelOrder(expectation.predictor)};
  CompareAndExplain(
      session, biases.rows, std::move(expectation),
      [has_table = static_cast<bool>(given),
       then = std::move(then)](Outcome outcome) {
        outcome.summary =
            has_table
                ? "Every bias is the learned table's row at the right index."
                : "The biases change with the distance just where the indices "
                  "do.";
        if (!has_table && outcome.findings.empty()) {
          outcome.notes.emplace_back(
              "That does not show which row each index reads, or whether "
              "queries and keys are swapped; give the learned table too.");
        }
        then(std::move(outcome));
      });
}

bool IsAllMasked(const Biases& biases) {
  Row row;
  for (const int64_t number :
       Sample::Spread(biases.rows, {biases.RowOf(0, biases.first_query)})
           .numbers) {
    biases.rows.Read(number, row);
    if (row.slack[0] != kInfinity) return false;
  }
  return true;
}

}  // namespace

void CheckBiases(Session& session, const Question& question,
                 const Biases& biases, Continuation then) {
  if (IsAllMasked(biases)) {
    return then(
        Outcome::Unknown("Every bias that was sampled is masked; save them "
                         "before the mask is added."));
  }
  const Continuation finish = [format = biases.format,
                               then = std::move(then)](Outcome outcome) {
    outcome.details.set_precision(DtypeOf(format));
    then(std::move(outcome));
  };
  if (question.reference && HoldsIndices(question.reference->spec())) {
    CheckLookedUp(session, question, biases, finish);
  } else {
    CheckAlibi(session, question, biases, finish);
  }
}

}  // namespace posenc::diagnose
