// Findings and notes that apply only to embeddings.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_EMBEDDINGS_FINDINGS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_EMBEDDINGS_FINDINGS_H_

#include <cstdint>
#include <optional>
#include <vector>

#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/read/embeddings.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// Whether the two dumps, the positions and the spec fail to fit one another.
// `context` is empty if the positions do not.
std::optional<Finding> FindShapeFault(const Question& question,
                                      const std::optional<RowContext>& context);

Finding NotAppliedFinding(RowSource use, const std::vector<int64_t>& shape);

// One decoded token is unchanged, although it should be at `position`.
Finding ForgottenOffsetFinding(double position);

// For a rotation that was identified, and has negative frequencies.
Finding BackwardsFinding();

// For an encoding that was identified, and is just twice a usual one.
Finding DoubledFinding(RowSource use);

// Says what multiplied the embeddings before a table was added, and how large
// that table is beside them.
void ReportSizes(const Embeddings& embeddings, double scale,
                 std::optional<double> wanted_scale, Outcome& outcome);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_EMBEDDINGS_FINDINGS_H_
