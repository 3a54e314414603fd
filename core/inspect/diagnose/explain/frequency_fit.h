// Estimates the frequencies of rows whose positions are known.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FREQUENCY_FIT_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FREQUENCY_FIT_H_

#include <vector>

#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// Each pair's frequency, from how its angle grows over the sample. `anchored`
// also takes the angle to be 0 where position + offset is. Of the model's own
// frequencies, only the order and the noise that they imply are used.
std::vector<Estimate> FitFrequencies(const WaveModel& model,
                                     const Sample& sample,
                                     const RowPositions& placement,
                                     bool anchored);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FREQUENCY_FIT_H_
