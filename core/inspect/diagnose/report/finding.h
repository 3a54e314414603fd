// What a diagnosis finds, before it is put into sentences.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FINDING_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FINDING_H_

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/compare/error_stats.h"
#include "posenc/v1/diagnosis.pb.h"

namespace posenc::diagnose {

// Where the rows in question come from. The same data have other causes, and
// other mends, in each case.
enum class RowSource {
  kTable,
  kAdded,    // What was added to embeddings.
  kRotated,  // The cosines and sines that embeddings were turned by.
};

// Its sentence is "<Fault> (<evidence>); <mend>."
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
// ones only if the bad is `widespread`, since they fit a few stray values
// too.
using Explainer =
    std::function<std::optional<Explanation>(const Sample&, bool widespread)>;

// Other positions that rows are easily given by mistake.
struct PositionMistake {
  RowPositions placement;
  Finding finding;
};

// `embeddings_shape` is empty for a table.
v1::Finding ToMessage(const Finding& finding,
                      const std::vector<int64_t>& embeddings_shape);

// `clause` with a capital and a full stop.
std::string Sentence(std::string clause);

// "1 row", "2 rows".
std::string Counted(int64_t count, const std::string& noun);

// "row 5", "rows 5 to 9" or "3 rows from 5 to 9".
std::string RowsInWords(const BadValues& bad);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_REPORT_FINDING_H_
