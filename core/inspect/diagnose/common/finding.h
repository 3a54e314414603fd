// Findings, and the explanations that they come from.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_FINDING_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_FINDING_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/rows.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::diagnose {

// Where the rows come from. The same error has a different likely cause, and a
// different fix, in each case.
enum class RowSource {
  kTable,
  kAdded,    // What was added to embeddings.
  kRotated,  // The cosines and sines that rotated the embeddings.
};

// Its sentence is "<Fault> (<evidence>); <fix>."
struct Finding {
  v1::FindingCode code;
  std::string fault;
  std::string fix;
  std::vector<v1::FindingCode> equivalents;
  std::map<std::string, double> fitted;
  BadValues evidence;
};

// Faults that together would give the rows that were seen.
struct Explanation {
  std::vector<Finding> findings;
  Predictor predictor;
  std::optional<v1::EncodingSpec> spec;  // If there is one for those rows.
};

// Looks for the simplest explanation that fits a sample. It may offer vague
// ones only if the errors are `widespread`, since they fit a few stray values
// too.
using Explainer =
    std::function<std::optional<Explanation>(const Sample&, bool widespread)>;

// Wrong positions that code often uses, with the finding to report if it did.
struct PositionMistake {
  RowPositions placement;
  Finding finding;
};

// The positions that the rows should have, and those they may have by mistake.
struct RowContext {
  RowPositions positions;
  std::vector<PositionMistake> position_mistakes;
  RowSource use = RowSource::kTable;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_FINDING_H_
