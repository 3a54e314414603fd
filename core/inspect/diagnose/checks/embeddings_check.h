// The state of one check of embeddings. check_rotation.cc has the methods for
// RoPE, and embeddings_check.cc the others.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_EMBEDDINGS_CHECK_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_EMBEDDINGS_CHECK_H_

#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/compare/expectation.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/explain/rotation.h"
#include "core/inspect/diagnose/read/embeddings.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// What the rows hold if nothing was done: zeros, but for cosines of 1.
Predictor PredictUntouched(std::vector<Channel> turning = {});

class EmbeddingsCheck : public std::enable_shared_from_this<EmbeddingsCheck> {
 public:
  EmbeddingsCheck(Session& session, const Question& question,
                  Embeddings embeddings, int seq_axis, RowContext context,
                  Continuation then)
      : session_(session),
        question_(question),
        embeddings_(std::move(embeddings)),
        seq_axis_(seq_axis),
        context_(std::move(context)),
        then_(std::move(then)),
        scale_(question.scale.value_or(1)) {}

  void CheckAdded(const Reference& reference);
  void CheckAddedTable(const Rows& table);
  void CheckRotated(const Reference& reference);
  void CheckUnchanged();
  void IdentifyEither();

 private:
  Continuation Next(void (EmbeddingsCheck::*step)(Outcome)) {
    return [self = shared_from_this(), step](Outcome outcome) {
      (*self.*step)(std::move(outcome));
    };
  }

  bool is_concatenated() const {
    return embeddings_.after.width != embeddings_.shape.back();
  }

  // Allows for a table in a narrower format than the embeddings'.
  Rows WithTablePrecision(Rows rows) {
    table_format_ = NarrowestFormat(Sample::Spread(rows));
    if (Epsilon(table_format_) <= Epsilon(embeddings_.format)) return rows;
    return WithMoreSlack(std::move(rows), Precision::Of(table_format_));
  }
  Rows Added() { return WithTablePrecision(embeddings_.Added(scale_)); }
  Rows Rotation(const RotarySlice& slice) {
    return WithTablePrecision(RecoverRotation(embeddings_, slice, scale_));
  }

  void CompareApplied(const Rows& rows, Expectation expectation,
                      const Predictor& untouched, Continuation then);
  Finding UntouchedFinding(bool everywhere) const;
  void FitScale(const Expectation& expectation);
  RotarySlice ChooseSlice(const v1::EncodingSpec& spec);
  bool IdentifyRotation();  // False if they were not rotated.
  void IdentifyAdded();
  void CheckLearned(const Rows& rows);
  void TakeIdentified(const std::optional<IdentifiedSpec>& identified,
                      Outcome outcome);

  void Finish(Outcome outcome);

  Session& session_;
  const Question& question_;
  const Embeddings embeddings_;
  const int seq_axis_;
  RowContext context_;
  const Continuation then_;
  double scale_;
  Format table_format_ = Format::kFloat64;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_EMBEDDINGS_CHECK_H_
