// Turns the outcome of a check into the Diagnosis message.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_REPORT_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_REPORT_H_

#include <cstdint>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/read/question.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::diagnose {

// The verdict is "fault" if there is a finding, and the summary is then the
// first finding.
v1::Diagnosis Report(Outcome outcome, const Question& question);

// Writes a finding as one sentence.
v1::Finding ToMessage(const Finding& finding, bool in_embeddings);

// Reports the positions that were fitted. A RoPE or ALiBi spec has no offset
// field, so it gives the table only at those positions.
void ReportPositions(const IdentifiedSpec& identified,
                     const v1::DiagnoseHeader& header, Outcome& outcome);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_REPORT_H_
