#include "core/inspect/diagnose/report/finding.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

std::string TableEvidence(const BadValues& bad) {
  int digits = 4;
  while (digits < 12 &&
         Show(bad.seen, digits - 1) == Show(bad.expected, digits - 1)) {
    ++digits;
  }
  std::string text =
      absl::StrCat("row ", bad.first_row, ", channel ", bad.first_channel,
                   " is ", Show(bad.seen, digits));
  if (!std::isfinite(bad.expected)) return text;
  return absl::StrCat(text, " and should be ", Show(bad.expected, digits));
}

std::string EmbeddingsEvidence(const BadValues& bad,
                               std::vector<int64_t> shape) {
  int64_t rest = bad.first_row * shape.back() + bad.first_channel;
  for (auto axis = shape.rbegin(); axis != shape.rend(); ++axis) {
    const int64_t length = *axis;
    *axis = rest % length;
    rest /= length;
  }
  return absl::StrCat("first at index ", FormatShape(shape));
}

}  // namespace

v1::Finding ToMessage(const Finding& finding,
                      const std::vector<int64_t>& embeddings_shape) {
  v1::Finding message;
  message.set_code(finding.code);
  for (const v1::FindingCode code : finding.equivalents) {
    message.add_equivalent_codes(code);
  }
  message.mutable_fitted()->insert(finding.fitted.begin(),
                                   finding.fitted.end());
  std::string text = finding.fault;
  if (const BadValues& bad = finding.evidence) {
    message.set_first_row(bad.first_row);
    message.set_first_channel(bad.first_channel);
    absl::StrAppend(&text, " (",
                    embeddings_shape.empty()
                        ? TableEvidence(bad)
                        : EmbeddingsEvidence(bad, embeddings_shape));
    if (bad.max_error > 0 && std::isfinite(bad.max_error)) {
      message.set_max_error(bad.max_error);
      absl::StrAppend(
          &text,
          embeddings_shape.empty()
              ? ", and errors reach "
              : ", and the table that the embeddings imply is off by up to ",
          Show(bad.max_error, 3));
    }
    text += ")";
  }
  message.set_message(Sentence(absl::StrCat(text, "; ", finding.fix)));
  return message;
}

std::string Sentence(std::string clause) {
  clause[0] = absl::ascii_toupper(clause[0]);
  return clause + ".";
}

std::string Counted(int64_t count, const std::string& noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string RowsInWords(const BadValues& bad) {
  if (bad.rows == 1) return absl::StrCat("row ", bad.first_row);
  const bool all = bad.rows == bad.last_row - bad.first_row + 1;
  return absl::StrCat(all ? "rows " : absl::StrCat(bad.rows, " rows from "),
                      bad.first_row, " to ", bad.last_row);
}

}  // namespace posenc::diagnose
