#include "core/inspect/diagnose/checks/check_embeddings.h"

#include <cmath>
#include <memory>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/status.h"
#include "core/inspect/diagnose/checks/embeddings_check.h"
#include "core/inspect/diagnose/compare/compare_rows.h"
#include "core/inspect/diagnose/read/dump.h"
#include "core/inspect/diagnose/read/embeddings.h"
#include "core/inspect/diagnose/read/token_positions.h"
#include "core/inspect/diagnose/report/embeddings_findings.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

bool TurnsNothing(const v1::RotarySpec& rotary) {
  return rotary.has_proportional() &&
         rotary.proportional().turning_pairs() == 0;
}

void Start(EmbeddingsCheck& check, const Question& question) {
  if (question.learned_table) {
    check.CheckAddedTable(
        DumpedTable::Read({*question.learned_table}, nullptr).rows);
  } else if (!question.reference) {
    check.IdentifyEither();
  } else if (TurnsNothing(question.reference->spec().rotary())) {
    check.CheckUnchanged();
  } else if (question.reference->spec().has_rotary()) {
    check.CheckRotated(*question.reference);
  } else {
    check.CheckAdded(*question.reference);
  }
}

// Checks that the embeddings' own channels are unchanged, and then the others.
void CheckConcatenated(Session& session, const Question& question,
                       const Embeddings& embeddings, int seq_axis,
                       const RowContext& context, const Continuation& then) {
  for (const bool table_first : {false, true}) {
    const std::pair<Embeddings, Embeddings> parts =
        embeddings.Split(table_first);
    const double scale =
        question.scale ? *question.scale
                       : parts.first.FitScale(1, PredictUntouched(), nullptr);
    const Rows change = parts.first.Added(scale);
    if (std::abs(scale) < 1e-3 ||
        !Sample::Spread(change).Head(4).Fits(PredictUntouched())) {
      continue;
    }
    const Continuation finish = [=](Outcome outcome) {
      outcome.notes.push_back(
          absl::StrCat("The encoding is concatenated: it has the ",
                       table_first ? "first " : "last ",
                       parts.second.after.width, " channels."));
      then(std::move(outcome));
    };
    return CompareAndExplain(
        session, change, {.predictor = PredictUntouched()},
        [=, &session, &question](Outcome outcome) {
          if (!outcome.findings.empty()) return finish(std::move(outcome));
          Start(*std::make_shared<EmbeddingsCheck>(
                    session, question, parts.second, seq_axis, context, finish),
                question);
        });
  }
  then(Outcome::Fault(
      {v1::FINDING_CODE_SHAPE_MISMATCH,
       absl::StrCat("the embeddings grew from ", embeddings.before.width,
                    " to ", embeddings.after.width,
                    " channels, but neither the first nor the last ones are "
                    "those from before"),
       "if the encoding is concatenated, save the embeddings right before and "
       "after that"}));
}

// Gives the findings about moved keys advice that fits a move.
Continuation AdviseOnMove(Continuation then) {
  return [then = std::move(then)](Outcome outcome) {
    for (Finding& finding : outcome.findings) {
      if (finding.code != v1::FINDING_CODE_WRONG_AMPLITUDE) continue;
      finding.fix =
          "move the keys with amplitude 1, since cached keys already have the "
          "attention factor";
    }
    if (outcome.Has(v1::FINDING_CODE_POSITION_OFFSET) ||
        outcome.Has(v1::FINDING_CODE_WRONG_POSITION_IDS)) {
      outcome.notes.emplace_back(
          "A position here is a key's new position minus its old one.");
    }
    if (!outcome.unknown) {
      outcome.summary =
          "Every key was moved to its new position, and kept its length.";
    }
    then(std::move(outcome));
  };
}

}  // namespace

void CheckEmbeddings(Session& session, const Question& question,
                     Continuation then) {
  const DumpView& after = question.subject.values;
  const TokenLayout layout =
      *TokenLayout::Create(after.dump.info(), question.seq_axis);
  std::optional<RowContext> context =
      PlaceTokens(after.shape(), layout, question.positions.placement);
  if (std::optional<Finding> fault = FindShapeFault(question, context)) {
    return then(Outcome::Fault(*std::move(fault)));
  }
  if (question.from_positions) {
    const RowPositions& old = question.from_positions->placement;
    const std::optional<RowContext> from =
        PlaceTokens(after.shape(), layout, old);
    if (!from || old.axes != context->positions.axes) {
      return session.Check(
          InvalidArgument("from_positions has ", old.count,
                          " positions, but the keys have the shape ",
                          FormatShape(after.shape()),
                          "; give one for each step or for each token, with as "
                          "many axes as the new positions"));
    }
    context = MovesBetween(from->positions, context->positions);
    then = AdviseOnMove(std::move(then));
  }
  const Embeddings embeddings =
      Embeddings::Read(*question.before, after, layout);
  if (embeddings.after.width > embeddings.before.width) {
    return CheckConcatenated(session, question, embeddings, layout.seq_axis(),
                             *context, then);
  }
  Start(*std::make_shared<EmbeddingsCheck>(
            session, question, embeddings, layout.seq_axis(),
            *std::move(context), std::move(then)),
        question);
}

}  // namespace posenc::diagnose
