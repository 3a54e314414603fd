// Sentences for frequencies and slopes that are not the formula's.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_FREQUENCY_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_FREQUENCY_FINDINGS_H_

#include "core/inspect/diagnose/finding.h"
#include "core/inspect/diagnose/spectra.h"

namespace posenc::diagnose {

// `spectrum` is of any kind but the formula's own.
Finding SpectrumFinding(const Formula& formula, const Spectrum& spectrum,
                        Use use);

Finding RoundedFrequenciesFinding(const Formula& formula, Format format);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_FREQUENCY_FINDINGS_H_
