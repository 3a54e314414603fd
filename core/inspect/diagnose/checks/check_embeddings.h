#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_EMBEDDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_EMBEDDINGS_H_

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// Was the encoding applied once, on the right axis, at the right positions and
// in the right pairing? It recovers the encoding from the embeddings before and
// after, and checks that as a table.
void CheckEmbeddings(Session& session, const Question& question,
                     Continuation then);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_EMBEDDINGS_H_
