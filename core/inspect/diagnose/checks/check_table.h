// The two questions about one table.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_TABLE_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_TABLE_H_

#include <functional>
#include <optional>

#include "core/inspect/diagnose/common/session.h"
#include "core/inspect/diagnose/explain/identify.h"
#include "core/inspect/diagnose/read/question.h"

namespace posenc::diagnose {

// Is it this encoding?
void CheckTable(Session& session, const TableDumps& dumps,
                const Reference& reference, const GivenPositions& given,
                Continuation then);

// Which encoding is it? Without an identity, the outcome is its health.
void IdentifyTable(
    Session& session, const TableDumps& dumps, const GivenPositions& given,
    const std::function<void(std::optional<IdentifiedSpec>, Outcome)>& then);

// Whether the rows are all at position 0, where every formula is much the same.
bool AreAllAtZero(const Formula& formula, const RowPositions& positions,
                  const Sample& sample);

// A finding if `positions` reach past the end of a finite table.
std::optional<Finding> FindOverrun(const Reference& reference,
                                   const RowPositions& positions);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_CHECKS_CHECK_TABLE_H_
