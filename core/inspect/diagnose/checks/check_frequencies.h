// The check of a bare list of frequencies, such as RoPE's inv_freq, or of
// ALiBi's slopes.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_FREQUENCIES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_FREQUENCIES_H_

#include <optional>

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// Nothing if the subject is no such list.
std::optional<Outcome> CheckFrequencies(const Question& question);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_FREQUENCIES_H_
