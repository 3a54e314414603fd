// The two questions about one table.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_TABLE_CHECK_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_TABLE_CHECK_H_

#include <functional>
#include <optional>

#include "core/inspect/diagnose/identify.h"
#include "core/inspect/diagnose/question.h"
#include "core/inspect/diagnose/session.h"

namespace posenc::diagnose {

// Is it this encoding?
void CheckTable(Session& session, const TableDumps& dumps,
                const Reference& reference, const GivenPositions& given,
                Continuation then);

// Which encoding is it? Without an identity, the outcome is its health.
void IdentifyTable(
    Session& session, const TableDumps& dumps, const GivenPositions& given,
    const std::function<void(std::optional<Identity>, Outcome)>& then);

// Whether the rows are all at position 0, where every formula is much the same.
bool AreAllAtZero(const Formula& formula, const Placement& positions,
                  const Sample& sample);

// A finding if `positions` reach past the end of a finite table.
std::optional<Finding> FindOverrun(const Reference& reference,
                                   const Placement& positions);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_TABLE_CHECK_H_
