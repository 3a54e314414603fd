#include "core/inspect/diagnose/report/wording.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"

namespace posenc::diagnose {

std::string Sentence(std::string clause) {
  clause[0] = absl::ascii_toupper(clause[0]);
  return clause + ".";
}

std::string Counted(int64_t count, const std::string& noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string RowsInWords(const BadValues& bad) {
  if (!bad.where.empty()) return bad.where;
  if (bad.rows == 1) return absl::StrCat("row ", bad.first_row);
  const bool all = bad.rows == bad.last_row - bad.first_row + 1;
  return absl::StrCat(all ? "rows " : absl::StrCat(bad.rows, " rows from "),
                      bad.first_row, " to ", bad.last_row);
}

}  // namespace posenc::diagnose
