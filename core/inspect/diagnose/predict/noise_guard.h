// Limits the allowance for float32 noise, so that it cannot hide a wrong row.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_NOISE_GUARD_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_NOISE_GUARD_H_

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// A row's noise follows its fastest angle, and past a million positions is as
// large as the values. Slow pairs stay far more exact than that, so a row whose
// slow pairs are wrong too gets no allowance.
Predictor GuardNoise(Predictor predictor, const WaveModel& model);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_NOISE_GUARD_H_
