#include "client/cli/output/model_text.h"

#include <iostream>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/output/description_text.h"
#include "core/base/text.h"
#include "core/models/spec_template.h"
#include "core/tensor/tensor_info.h"

namespace posenc::cli {
namespace {

// "rotary" for ENCODING_KIND_ROTARY.
std::string LastWord(const std::string& name) {
  return absl::AsciiStrToLower(name.substr(name.rfind('_') + 1));
}

absl::Status PrintLayers(const Client& client,
                         const v1::ResolveModelResponse& model) {
  absl::string_view label = "layers";
  for (const v1::LayerGroup& group : model.layers()) {
    std::string what = "no position encoding";
    if (group.has_spec() && model.has_spec() &&
        group.spec().SerializeAsString() == model.spec().SerializeAsString()) {
      what = "as above";
    } else if (group.has_spec()) {
      POSENC_ASSIGN_OR_RETURN(
          const v1::DescribeResponse described,
          client.Describe(models::WithLength(group.spec(), 1)));
      what = described.encoding().summary();
    }
    PrintLabeled(
        std::exchange(label, ""),
        absl::StrCat(
            FormatNumbers(group.layers()),
            group.layer_type().empty() ? "" : " (" + group.layer_type() + ")",
            ": ", what));
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status PrintModel(const Client& client,
                        const v1::ResolveModelResponse& model) {
  if (!model.summary().empty()) {
    PrintWrapped("", model.summary());
    std::cout << "\n";
  }
  PrintLabeled("model type", model.model_type());
  if (!model.summary().empty()) {
    PrintLabeled("kind", LastWord(v1::EncodingKind_Name(model.kind())));
  }
  absl::string_view label = "tensors";
  for (const v1::PositionTensor& tensor : model.tensors()) {
    std::string text = tensor.name();
    if (!tensor.shape().empty()) {
      absl::StrAppend(&text, " ", FormatShape(tensor.shape()));
    }
    if (tensor.first_row() > 0) {
      absl::StrAppend(&text, ", used from row ", tensor.first_row());
    }
    PrintLabeled(std::exchange(label, ""), text);
  }
  POSENC_RETURN_IF_ERROR(PrintLayers(client, model));
  if (!model.layer_types().empty()) {
    PrintLabeled("layer types", absl::StrJoin(model.layer_types(), ", "));
  }
  const auto print_values = [](absl::string_view title, const auto& values) {
    for (const v1::ConfigValue& value : values) {
      PrintLabeled(std::exchange(title, ""),
                   absl::StrCat(value.key(), " = ", value.value()));
    }
  };
  print_values("keys read", model.keys_read());
  print_values("defaults applied", model.defaults_applied());
  if (model.has_max_length()) {
    PrintLabeled("declared length", absl::StrCat(model.max_length()));
  }
  if (model.has_embedding_scale()) {
    PrintLabeled("embedding scale", FormatReal(model.embedding_scale()));
  }
  if (model.has_softmax_scale()) {
    PrintLabeled("softmax scale", FormatReal(model.softmax_scale()));
  }
  for (const std::string& note : model.notes()) PrintLabeled("note", note);
  for (const std::string& text : model.warnings()) {
    PrintLabeled("warning", text);
  }
  std::cout << "\n";
  return absl::OkStatus();
}

void PrintComparison(const v1::CompareModelsResponse& comparison) {
  std::cout << (comparison.same() ? "The two give the same encoding.\n"
                                  : "The two give different encodings.\n");
  for (const std::string& text : comparison.differences()) {
    PrintLabeled("difference", text);
  }
  for (const std::string& text : comparison.notes()) PrintLabeled("note", text);
}

void PrintCatalog(const v1::ListModelsResponse& catalog) {
  constexpr char kRow[] = "%-13s %-42s %s\n";
  std::cout << absl::StrFormat(kRow, "FORMAT", "NAME", "ENCODING");
  for (const v1::CatalogEntry& entry : catalog.models()) {
    std::vector<std::string> words(entry.kinds_size());
    for (int i = 0; i < entry.kinds_size(); ++i) {
      words[i] = LastWord(v1::EncodingKind_Name(entry.kinds(i)));
    }
    words = {entry.refusal().empty() ? absl::StrJoin(words, " or ")
                                     : "refused: " + entry.refusal()};
    if (!entry.parts().empty()) {
      words.push_back("parts: " + absl::StrJoin(entry.parts(), ", "));
    }
    std::erase(words, "");
    std::cout << absl::StrFormat(
        kRow, LastWord(v1::ConfigFormat_Name(entry.format())),
        Printable(entry.name()), Printable(absl::StrJoin(words, "; ")));
  }
}

}  // namespace posenc::cli
