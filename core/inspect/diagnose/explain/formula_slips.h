// The slips that people make when they type the formula of the angles: a
// misplaced bracket, a wrong sign, an integer division.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FORMULA_SLIPS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FORMULA_SLIPS_H_

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/predict/formula.h"

namespace posenc::diagnose {

// Finds nothing unless `formula` is a plain sinusoid or unscaled RoPE.
Explainer ExplainBySlips(Formula formula, RowPositions positions);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_EXPLAIN_FORMULA_SLIPS_H_
