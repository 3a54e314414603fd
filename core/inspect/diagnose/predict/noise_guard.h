// Keeps the allowance for float32 noise from excusing any row at all.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_NOISE_GUARD_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_NOISE_GUARD_H_

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/wave_model.h"

namespace posenc::diagnose {

// A row's noise follows its fastest angle, and past a million positions is as
// large as the values. Slow pairs stay far more exact than that, so a row in
// which they are off too is allowed none.
Predictor GuardNoise(Predictor predictor, const WaveModel& model);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_PREDICT_NOISE_GUARD_H_
