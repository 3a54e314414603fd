// The check of attention biases of the shape [..., heads, queries, keys].

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_BIASES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_BIASES_H_

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/read/biases.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// They should be ALiBi's, or rows of a learned table at a spec's indices.
void CheckBiases(Session& session, const Question& question,
                 const Biases& biases, Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_BIASES_H_
