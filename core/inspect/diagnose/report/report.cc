#include "core/inspect/diagnose/report/report.h"

#include <cmath>
#include <string>
#include <utility>

#include "absl/strings/str_cat.h"
#include "core/base/limits.h"
#include "core/inspect/diagnose/common/bad_values.h"
#include "core/inspect/diagnose/common/round_numbers.h"
#include "core/inspect/diagnose/common/rows.h"
#include "core/inspect/diagnose/report/wording.h"
#include "core/tensor/tensor_info.h"

namespace posenc::diagnose {
namespace {

std::string TableEvidence(const BadValues& bad) {
  int digits = 4;
  while (digits < 12 &&
         Show(bad.seen, digits - 1) == Show(bad.expected, digits - 1)) {
    ++digits;
  }
  const auto& [index, in_sines] = bad.place;
  const bool is_plain =
      index.empty() || (index.size() == 2 && index[0] == bad.first_row);
  std::string text = absl::StrCat(
      is_plain ? absl::StrCat("row ", bad.first_row, ", channel ",
                              index.empty() ? bad.first_channel : index[1])
               : "index " + FormatShape(index),
      in_sines ? " of the sines" : "", " is ", Show(bad.seen, digits));
  if (!std::isfinite(bad.expected)) return text;
  return absl::StrCat(text, " and should be ", Show(bad.expected, digits));
}

// A CSV of whole numbers may be a float table that was printed with %.0f.
void DoubtWholeNumbers(const Question& question, Outcome& outcome) {
  const v1::Dump& dump = question.subject.values.dump;
  if (!dump.has_decimal_places() || dump.decimal_places() != 0) return;
  const bool only_rounded = outcome.findings.size() == 1 &&
                            outcome.findings[0].fitted.contains("decimals") &&
                            outcome.findings[0].evidence.max_error <= 0.5;
  const bool unidentified = !question.reference && !question.against &&
                            !outcome.details.has_fitted_spec();
  if (!only_rounded && !unidentified) return;
  outcome = Outcome::Unknown(absl::StrCat(
      "The file has only whole numbers, which ",
      only_rounded ? "are the right values rounded, but " : "",
      "are too coarse to check; print more digits. If the table itself holds "
      "whole numbers, keep it in floats instead."));
}

}  // namespace

v1::Diagnosis Report(Outcome outcome, const Question& question) {
  DoubtWholeNumbers(question, outcome);
  v1::Diagnosis diagnosis = std::move(outcome.details);
  for (const Finding& finding : outcome.findings) {
    *diagnosis.add_findings() = ToMessage(finding, question.before.has_value());
  }
  for (std::string& note : outcome.notes) diagnosis.add_notes(std::move(note));
  if (question.reference) {
    *diagnosis.mutable_spec() = question.reference->spec();
  }
  if (outcome.findings.empty()) {
    diagnosis.set_verdict(outcome.unknown ? v1::VERDICT_UNKNOWN
                                          : v1::VERDICT_OK);
    diagnosis.set_summary(outcome.summary);
  } else {
    diagnosis.set_verdict(v1::VERDICT_FAULT);
    diagnosis.set_summary(diagnosis.findings(0).message());
  }
  return diagnosis;
}

v1::Finding ToMessage(const Finding& finding, bool in_embeddings) {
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
    message.mutable_first_index()->Assign(bad.place.index.begin(),
                                          bad.place.index.end());
    absl::StrAppend(&text, " (",
                    in_embeddings
                        ? "first at index " + FormatShape(bad.place.index)
                        : TableEvidence(bad));
    if (bad.max_error > 0 && std::isfinite(bad.max_error)) {
      message.set_max_error(bad.max_error);
      absl::StrAppend(&text,
                      !in_embeddings
                          ? ", and errors reach "
                          : ", and the encoding recovered from the embeddings "
                            "differs from the expected one by up to ",
                      Show(bad.max_error, 3));
    }
    text += ")";
  }
  message.set_message(Sentence(absl::StrCat(text, "; ", finding.fix)));
  return message;
}

void ReportPositions(const IdentifiedSpec& identified,
                     const v1::DiagnoseHeader& header, Outcome& outcome) {
  const RowPositions placement = identified.Place(identified.context.positions);
  v1::Positions& positions = *outcome.details.mutable_positions();
  const double first = placement.at(0)[0];
  if (identified.step == 1 && first == std::floor(first) &&
      !header.positions().has_integers() && !header.positions().has_reals()) {
    positions.mutable_range()->set_start(first);
    positions.mutable_range()->set_length(placement.count);
    return;
  }
  for (int64_t row = 0;
       row < placement.count && placement.count <= kMaxListedCoordinates;
       ++row) {
    positions.mutable_reals()->add_values(placement.at(row)[0]);
  }
}

}  // namespace posenc::diagnose
