#include "core/inspect/diagnose/finding.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "core/inspect/diagnose/round_numbers.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

std::string TableEvidence(const Damage& damage) {
  int digits = 4;
  while (digits < 12 &&
         Show(damage.seen, digits - 1) == Show(damage.expected, digits - 1)) {
    ++digits;
  }
  std::string text =
      absl::StrCat("row ", damage.first_row, ", channel ", damage.first_channel,
                   " is ", Show(damage.seen, digits));
  if (!std::isfinite(damage.expected)) return text;
  return absl::StrCat(text, " and should be ", Show(damage.expected, digits));
}

std::string EmbeddingsEvidence(const Damage& damage,
                               std::vector<int64_t> shape) {
  int64_t rest = damage.first_row * shape.back() + damage.first_channel;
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
  if (const Damage& damage = finding.evidence) {
    message.set_first_row(damage.first_row);
    message.set_first_channel(damage.first_channel);
    absl::StrAppend(&text, " (",
                    embeddings_shape.empty()
                        ? TableEvidence(damage)
                        : EmbeddingsEvidence(damage, embeddings_shape));
    if (damage.max_error > 0 && std::isfinite(damage.max_error)) {
      message.set_max_error(damage.max_error);
      absl::StrAppend(
          &text,
          embeddings_shape.empty()
              ? ", and errors reach "
              : ", and the table that the embeddings imply is off by up to ",
          Show(damage.max_error, 3));
    }
    text += ")";
  }
  message.set_message(Sentence(absl::StrCat(text, "; ", finding.mend)));
  return message;
}

std::string Sentence(std::string clause) {
  clause[0] = absl::ascii_toupper(clause[0]);
  return clause + ".";
}

std::string Counted(int64_t count, const std::string& noun) {
  return absl::StrCat(count, " ", noun, count == 1 ? "" : "s");
}

std::string RowsInWords(const Damage& damage) {
  if (damage.rows == 1) return absl::StrCat("row ", damage.first_row);
  const bool all = damage.rows == damage.last_row - damage.first_row + 1;
  return absl::StrCat(all ? "rows " : absl::StrCat(damage.rows, " rows from "),
                      damage.first_row, " to ", damage.last_row);
}

}  // namespace posenc::diagnose
