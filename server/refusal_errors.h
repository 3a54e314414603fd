// The errors of admission, which gRPC and HTTP calls share.

#ifndef POSENC_SERVER_REFUSAL_ERRORS_H_
#define POSENC_SERVER_REFUSAL_ERRORS_H_

#include <chrono>
#include <cstdint>

#include "absl/status/status.h"
#include "absl/strings/str_cat.h"
#include "core/base/text.h"
#include "server/limits/admission.h"

namespace posenc {

inline absl::Status OverloadedError(std::chrono::milliseconds retry_delay) {
  return absl::UnavailableError(absl::StrCat(
      "the server is overloaded; try again in ", retry_delay.count(), " ms"));
}

inline absl::Status NeverFitsError(int64_t bytes, const Admission& admission) {
  return absl::ResourceExhaustedError(
      absl::StrCat("this call needs ", FormatBytes(bytes),
                   " of the server's memory, which has ",
                   FormatBytes(admission.most_for_one_call()),
                   " for such calls; send less, or raise its --memory"));
}

}  // namespace posenc

#endif  // POSENC_SERVER_REFUSAL_ERRORS_H_
