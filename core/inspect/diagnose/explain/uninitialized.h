// Recognises memory that was never written, as PyTorch's to_empty leaves it.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_UNINITIALIZED_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_UNINITIALIZED_H_

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// Whether the values have magnitudes that no encoding has, as pointers and
// counters do when they are read as floats.
bool LooksUninitialized(const Sample& sample);

// The table itself is such memory: little of it is as `expected`.
Explainer ExplainByUninitializedTable(Predictor expected);

// The table was computed from such frequencies, so that pairs stand still among
// others that turn at random.
Explainer ExplainByUninitializedFrequencies(Predictor expected,
                                            WaveModel model);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_UNINITIALIZED_H_
