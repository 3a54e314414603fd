#ifndef POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_REFERENCE_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_REFERENCE_H_

#include <memory>

#include "absl/status/statusor.h"
#include "core/encodings/checked_spec.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/predict/formula.h"

namespace posenc::diagnose {

// The exact rows of a spec, as posenc would serve them. Copies share one plan.
class Reference {
 public:
  // A later failure, such as a damaged stored table, goes to the session.
  static absl::StatusOr<Reference> Open(Session& session,
                                        const v1::EncodingSpec& spec);

  const CheckedSpec& checked() const;
  const v1::EncodingSpec& spec() const { return checked().normalized(); }
  int width() const;

  // The rows at `positions`, with no slack. One that the spec lacks is ignored.
  Predictor Predict(RowPositions positions) const;

  // The same in the channels of a `formula` of this spec, with its slack and
  // noise.
  Predictor Predict(const RowPositions& positions,
                    const Formula& formula) const;

 private:
  struct Source;
  class Cursor;

  explicit Reference(std::shared_ptr<const Source> source)
      : source_(std::move(source)) {}

  std::shared_ptr<const Source> source_;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_REFERENCE_H_
