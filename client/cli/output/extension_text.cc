#include "client/cli/output/extension_text.h"

#include <iostream>
#include <string>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "client/cli/output/description_text.h"
#include "core/base/text.h"
#include "core/models/extend/rope_methods.h"

namespace posenc::cli {
namespace {

std::string Pairs(const google::protobuf::RepeatedField<int32_t>& pairs) {
  return pairs.empty() ? "none" : FormatNumbers(pairs);
}

void PrintMethods(const v1::PlanExtensionResponse& plan) {
  constexpr char kRow[] = "  %-9s %-14s %-14s %-20s %-16s %s\n";
  std::cout << absl::StrFormat(kRow, "method", "pairs changed", "slowed up to",
                               "pairs past training", "resolution lost",
                               "amplitude");
  for (const v1::MethodComparison& method : plan.methods()) {
    const std::string name = models::MethodName(method.method());
    if (method.slowdowns().empty()) {
      std::cout << absl::StrFormat("  %-9s %s\n", name, method.refusal());
      continue;
    }
    std::cout << absl::StrFormat(
        kRow, name, Pairs(method.changed_pairs()),
        absl::StrFormat("%.3gx", *absl::c_max_element(method.slowdowns())),
        Pairs(method.unseen_pairs()),
        absl::StrFormat("%.1f%%", 100 * method.resolution_loss()),
        absl::StrFormat("%.3g", method.amplitude()));
  }
  std::cout << "\n";
  PrintLabeled("recommended", models::MethodName(plan.recommended()));
}

}  // namespace

void PrintExtension(const v1::PlanExtensionResponse& plan) {
  std::string change = absl::StrCat(
      plan.current_length() > 0 ? absl::StrCat(" from ", plan.current_length())
                                : "",
      " to ", plan.length(), " tokens. ");
  if (!plan.image_size().empty()) {
    change = absl::StrCat(" from ",
                          absl::StrJoin(plan.current_image_size(), "x"), " to ",
                          absl::StrJoin(plan.image_size(), "x"), " pixels. ");
  }
  PrintWrapped(
      "", absl::StrCat(Printable(plan.model_type()), change, plan.summary()));
  std::cout << "\n";
  if (!plan.methods().empty()) PrintMethods(plan);
  PrintLabeled("fine-tuning", plan.fine_tuning());
  absl::string_view label = "edits";
  for (const v1::ConfigEdit& edit : plan.edits()) {
    PrintLabeled(
        std::exchange(label, ""),
        Printable(absl::StrCat(
            edit.file(), ": ", edit.key(),
            edit.value().empty() ? " is removed" : " = ", edit.value(),
            edit.old_value().empty() ? ""
                                     : " (was " + edit.old_value() + ")")));
  }
  for (const v1::TensorEdit& edit : plan.tensors()) {
    if (!edit.has_interpolation()) continue;
    const int rows = edit.shape_size() - 2;
    PrintLabeled(std::exchange(label, ""),
                 absl::StrCat(edit.name(), ": ", edit.new_shape(rows),
                              " rows (was ", edit.shape(rows), ")"));
  }
  for (const std::string& note : plan.notes()) PrintLabeled("note", note);
  // Not wrapped, so that they can be copied.
  if (!plan.vllm().empty()) {
    std::cout << "\nvLLM:       " << plan.vllm()
              << "\nllama.cpp:  " << plan.llama_cpp() << "\n";
  }
}

}  // namespace posenc::cli
