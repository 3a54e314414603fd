// Shorthands for making and passing on an absl::Status.

#ifndef POSENC_CORE_BASE_STATUS_H_
#define POSENC_CORE_BASE_STATUS_H_

#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_cat.h"

namespace posenc {

// An error for the caller to mend. The parts are joined, and together name the
// field, its value and the mend. Pass reals through FormatReal().
template <typename... Parts>
absl::Status InvalidArgument(const Parts&... parts) {
  return absl::InvalidArgumentError(absl::StrCat(parts...));
}

// Returns `status` with `prefix` before its message. OK stays OK.
inline absl::Status WithPrefix(absl::string_view prefix,
                               const absl::Status& status) {
  if (status.ok()) return status;
  return {status.code(), absl::StrCat(prefix, status.message())};
}

}  // namespace posenc

// Returns from the enclosing function if `expression` is not OK.
#define POSENC_RETURN_IF_ERROR(expression)                                \
  do {                                                                    \
    if (absl::Status posenc_status = (expression); !posenc_status.ok()) { \
      return posenc_status;                                               \
    }                                                                     \
  } while (false)

// Moves the value of a StatusOr into `target`, which may be a declaration, or
// returns its error from the enclosing function.
#define POSENC_ASSIGN_OR_RETURN(target, expression) \
  POSENC_ASSIGN_VIA(POSENC_JOIN(posenc_result_, __LINE__), target, expression)

// NOLINTBEGIN(bugprone-macro-parentheses): these arguments are declarations.
#define POSENC_ASSIGN_VIA(result, target, expression)  \
  auto result = (expression);                          \
  if (!result.ok()) return std::move(result).status(); \
  target = *std::move(result)
// NOLINTEND(bugprone-macro-parentheses)

#define POSENC_JOIN(a, b) POSENC_JOIN_EXPANDED(a, b)
#define POSENC_JOIN_EXPANDED(a, b) a##b

#endif  // POSENC_CORE_BASE_STATUS_H_
