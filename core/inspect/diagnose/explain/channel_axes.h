// Explains a table with several axes in which some channels follow the wrong
// one.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_CHANNEL_AXES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_CHANNEL_AXES_H_

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// Each channel has its own frequency, but up to `share` of them read another
// coordinate. `rows` is for the wording.
Explainer ExplainByChannelAxes(WaveModel model, RowPositions coordinates,
                               Rows rows, double share);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_CHANNEL_AXES_H_
