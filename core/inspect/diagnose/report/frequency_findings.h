// Findings about wrong frequencies, slopes and angles.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FREQUENCY_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FREQUENCY_FINDINGS_H_

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/precision.h"
#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/predict/formula.h"

namespace posenc::diagnose {

// `candidate` is of any kind but the formula's own.
Finding FrequencyFinding(const Formula& formula,
                         const FrequencyCandidate& candidate, RowSource use);

Finding RoundedFrequenciesFinding(const Formula& formula, Format format);

// The formula of the rotation, as a fix.
std::string RotationFix(bool reversed);

// The angles went through `format`. `how` is "rounded to " or "computed in ".
Finding AnglesFinding(const std::string& how, Format format);

// ALiBi biases are exact, although the spec asks for Falcon's rounding.
Finding UnroundedFinding();

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FREQUENCY_FINDINGS_H_
