// The way into this folder: one diagnosis, from its header to its answer.
//
//   DiagnosisRun run = *DiagnosisRun::Create(cache, header);
//   run.Begin(bytes_of_each_dump);
//   while (!run.done()) run.Step();
//   run.diagnosis();
//
// Each question is reduced to rows and what they should be. An examination then
// compares the two, fits the simplest explanation of any difference to a
// sample, and checks it on every row. docs/debugging.md has the rules.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_DIAGNOSIS_RUN_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_DIAGNOSIS_RUN_H_

#include <cstdint>
#include <memory>
#include <vector>

#include "absl/status/statusor.h"
#include "core/tensor/bytes.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc {

class TableCache;

// One thread at a time may use it.
class DiagnosisRun {
 public:
  // Checks all that can be checked without the tensors. `cache` must outlive
  // the result.
  static absl::StatusOr<DiagnosisRun> Create(TableCache& cache,
                                             const v1::DiagnoseHeader& header);

  DiagnosisRun(DiagnosisRun&&) noexcept;
  DiagnosisRun& operator=(DiagnosisRun&&) noexcept;
  ~DiagnosisRun();

  // The memory that its steps take, beside the dumps.
  int64_t working_bytes() const;

  // Takes the bytes of the header's dumps, in its order. They must outlive it.
  absl::Status Begin(const std::vector<ByteSpan>& dumps);

  // Does some tens of milliseconds of work. After a failure, stop.
  absl::Status Step();
  bool done() const;

  const v1::Diagnosis& diagnosis() const;

 private:
  struct State;

  explicit DiagnosisRun(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

}  // namespace posenc

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_DIAGNOSIS_RUN_H_
