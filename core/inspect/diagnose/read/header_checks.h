// Checks that the header of a Diagnose call is complete and consistent.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_READ_HEADER_CHECKS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_READ_HEADER_CHECKS_H_

#include <cstdint>

#include "absl/status/status.h"
#include "core/base/limits.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::diagnose {

// All the dumps of one call.
inline constexpr int64_t kMaxDiagnosedBytes = kGiB;

// The index of the dump that has `role`, or -1.
int FindDump(const v1::DiagnoseHeader& header, v1::DumpRole role);

// Checks everything but the spec and the values of the positions.
absl::Status CheckHeader(const v1::DiagnoseHeader& header);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_READ_HEADER_CHECKS_H_
