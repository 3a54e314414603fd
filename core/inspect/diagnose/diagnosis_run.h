// Diagnosis says what is wrong with a table or with embeddings, and how to fix
// it. This is the only header that a caller needs:
//
//   DiagnosisRun run = *DiagnosisRun::Create(cache, header);
//   run.Begin(bytes_of_each_dump);
//   while (!run.done()) run.Step();
//   run.diagnosis();
//
// A diagnosis has five stages, each in a folder. Start at the header in
// brackets.
//
//   1. read/     Checks the request, and turns each dump into rows of doubles
//                with their positions. For embeddings, the rows are the
//                encoding recovered from before and after. [dump.h]
//   2. predict/  Computes what the rows should be, exactly, and as a
//                cheap model that a search can vary. [reference.h, formula.h]
//   3. compare/  Compares every row with the prediction, allowing for rounding.
//                Rows with no formula get a health check. [compare_rows.h]
//   4. explain/  If rows differ, searches a sample of them for the simplest
//                change that would give them, such as another base. Stage 3
//                then tests that explanation on every row. Without a spec, the
//                same search identifies one. [wave_search.h, identify.h]
//   5. report/   Writes the findings, their fixes and the verdict. [report.h]
//
// checks/ runs the stages for each kind of request: a table with a spec, a
// table alone, two tables, attention biases, bare frequencies, and embeddings
// before and after. common/ has the types that the stages pass to each other.
//
// To add a finding, write a function in report/ that words it, and an Explainer
// in explain/ that returns it with the rows that it predicts. Then list the
// explainer in compare/expectation.cc.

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
