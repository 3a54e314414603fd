#include "client/cli/output/diagnosis_text.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "client/cli/output/proto_json.h"
#include "core/tensor/dtype.h"
#include "nlohmann/json.hpp"

namespace posenc::cli {
namespace {

using OrderedJson = nlohmann::ordered_json;

std::string VerdictWord(v1::Verdict verdict) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::Verdict_Name(verdict), "VERDICT_"));
}

std::string CodeWord(int code) {
  return absl::AsciiStrToLower(absl::StripPrefix(
      v1::FindingCode_Name(static_cast<v1::FindingCode>(code)),
      "FINDING_CODE_"));
}

OrderedJson FindingAsJson(const v1::Finding& finding) {
  OrderedJson json = {{"code", CodeWord(finding.code())},
                      {"message", finding.message()},
                      {"equivalent_codes", OrderedJson::array()}};
  for (const int code : finding.equivalent_codes()) {
    json["equivalent_codes"].push_back(CodeWord(code));
  }
  if (finding.has_first_row()) json["first_row"] = finding.first_row();
  if (finding.has_first_channel()) {
    json["first_channel"] = finding.first_channel();
  }
  if (!finding.first_index().empty()) {
    json["first_index"] = std::vector<int64_t>(finding.first_index().begin(),
                                               finding.first_index().end());
  }
  if (finding.has_max_error()) json["max_error"] = finding.max_error();
  json["fitted"] = std::map<std::string, double>(finding.fitted().begin(),
                                                 finding.fitted().end());
  return json;
}

OrderedJson HealthAsJson(const v1::TableHealth& health) {
  const auto list = [](const auto& values) {
    return std::vector<double>(values.begin(), values.end());
  };
  return {{"zero_rows", health.zero_rows()},
          {"constant_rows", health.constant_rows()},
          {"duplicate_rows", health.duplicate_rows()},
          {"non_finite_rows", health.non_finite_rows()},
          {"untrained_rows", health.untrained_rows()},
          {"rows_per_entry", health.rows_per_entry()},
          {"norms", list(health.norms())},
          {"neighbour_similarities", list(health.neighbour_similarities())}};
}

}  // namespace

std::string DiagnosisAsText(const v1::Diagnosis& diagnosis, bool with_spec) {
  std::string text;
  for (const v1::Finding& finding : diagnosis.findings()) {
    absl::StrAppend(&text, CodeWord(finding.code()), ": ", finding.message(),
                    "\n");
  }
  if (text.empty()) {
    text = absl::StrCat(VerdictWord(diagnosis.verdict()), ": ",
                        diagnosis.summary(), "\n");
  }
  for (const std::string& note : diagnosis.notes()) {
    absl::StrAppend(&text, "note: ", note, "\n");
  }
  if (with_spec && diagnosis.has_fitted_spec()) {
    absl::StrAppend(&text, "spec: --spec '", ToJson(diagnosis.fitted_spec()),
                    "'");
    if (const int64_t start = diagnosis.positions().range().start();
        start != 0) {
      absl::StrAppend(&text, " --start ", start);
    }
    text += "\n";
  }
  return text;
}

std::string DiagnosisAsJson(const v1::Diagnosis& diagnosis) {
  OrderedJson json = {{"verdict", VerdictWord(diagnosis.verdict())},
                      {"summary", diagnosis.summary()},
                      {"findings", OrderedJson::array()},
                      {"notes", OrderedJson::array()}};
  for (const v1::Finding& finding : diagnosis.findings()) {
    json["findings"].push_back(FindingAsJson(finding));
  }
  for (const std::string& note : diagnosis.notes()) {
    json["notes"].push_back(note);
  }
  const auto add = [&](const char* name, const auto& message) {
    json[name] = OrderedJson::parse(ToJson(message));
  };
  if (diagnosis.has_spec()) add("spec", diagnosis.spec());
  if (diagnosis.has_fitted_spec()) add("fitted_spec", diagnosis.fitted_spec());
  if (diagnosis.positions().has_range()) {
    json["start"] = diagnosis.positions().range().start();
  }
  if (diagnosis.precision() != v1::DTYPE_UNSPECIFIED) {
    json["precision"] = absl::StrCat(DtypeName(diagnosis.precision()));
  }
  if (diagnosis.has_max_error()) json["max_error"] = diagnosis.max_error();
  if (diagnosis.has_health()) json["health"] = HealthAsJson(diagnosis.health());
  if (diagnosis.has_encoding_to_embedding_ratio()) {
    json["encoding_to_embedding_ratio"] =
        diagnosis.encoding_to_embedding_ratio();
  }
  return json.dump(2) + "\n";
}

}  // namespace posenc::cli
