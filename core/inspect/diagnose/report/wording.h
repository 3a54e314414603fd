// Small pieces of the sentences in a report.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_WORDING_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_WORDING_H_

#include <cstdint>
#include <string>

#include "core/inspect/diagnose/common/bad_values.h"

namespace posenc::diagnose {

// `clause` with a capital and a full stop.
std::string Sentence(std::string clause);

// "1 row", "2 rows".
std::string Counted(int64_t count, const std::string& noun);

// "row 5", "rows 5 to 9" or "3 rows from 5 to 9", unless `bad` has words of its
// own.
std::string RowsInWords(const BadValues& bad);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_WORDING_H_
