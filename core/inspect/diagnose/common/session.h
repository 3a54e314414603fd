// The state that the stages of one diagnosis share, and the result of a check.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_SESSION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_SESSION_H_

#include <algorithm>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/inspect/diagnose/common/finding.h"
#include "core/inspect/diagnose/common/step_queue.h"

namespace posenc {
class TableCache;
}  // namespace posenc

namespace posenc::diagnose {

struct Session {
  // Ends the diagnosis after the current step, unless `failure` is OK.
  void Check(const absl::Status& failure) { status.Update(failure); }

  TableCache& cache;
  double tolerance;
  bool want_error_map;
  StepQueue steps;
  absl::Status status;
};

// The answer to a question, or to a part of one.
struct Outcome {
  static Outcome Fault(Finding finding) {
    return {.findings = {std::move(finding)}};
  }
  static Outcome Unknown(std::string why) {
    return {.summary = std::move(why), .unknown = true};
  }

  bool Has(v1::FindingCode code) const {
    return std::any_of(
        findings.begin(), findings.end(),
        [code](const Finding& finding) { return finding.code == code; });
  }

  std::vector<Finding> findings;
  std::vector<std::string> notes;
  std::string summary;  // For when there are no findings.
  bool unknown = false;

  // Rows that showed the findings.
  std::vector<int64_t> examples;

  // The fields of the answer that are not text.
  v1::Diagnosis details;
};

// Work that takes several steps ends by calling one of these.
using Continuation = std::function<void(Outcome)>;

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_SESSION_H_
