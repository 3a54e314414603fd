// Sentences for frequencies and slopes that are not the formula's.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FREQUENCY_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FREQUENCY_FINDINGS_H_

#include "core/inspect/diagnose/explain/frequency_candidates.h"
#include "core/inspect/diagnose/report/finding.h"

namespace posenc::diagnose {

// `candidate` is of any kind but the formula's own.
Finding FrequencyFinding(const Formula& formula,
                         const FrequencyCandidate& candidate, RowSource use);

Finding RoundedFrequenciesFinding(const Formula& formula, Format format);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FREQUENCY_FINDINGS_H_
