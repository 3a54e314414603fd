#include "core/models/checkpoint/recognize.h"

#include <functional>
#include <initializer_list>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

// Every place where `layout` has its position tensor.
std::vector<FoundLayout> Find(const CheckpointLayout& layout,
                              const std::vector<std::string>& names) {
  std::vector<FoundLayout> found;
  for (absl::string_view name : names) {
    if (absl::ConsumeSuffix(&name, layout.position) &&
        (name.empty() || name.back() == '.')) {
      found.push_back({&layout, std::string{name}});
    }
  }
  return found;
}

bool IsNamedFor(const std::string& prefix, const CheckpointLayout& layout) {
  return absl::c_any_of(layout.model_types, [&](const std::string& type) {
    return absl::EndsWith("." + prefix, "." + type + ".");
  });
}

// Whether the tensors, with no config.json, are those of this layout.
absl::StatusOr<bool> LooksLike(Checkpoint& checkpoint,
                               const FoundLayout& found) {
  const auto& [layout, prefix] = found;
  if (IsNamedFor(prefix, *layout)) return true;
  // Any other prefix is the name of some other model.
  if (!prefix.empty() && prefix != "model." && prefix != "transformer.") {
    return false;
  }
  if ((!layout->mark.empty() && !checkpoint.Has(prefix + layout->mark)) ||
      (!layout->foreign_mark.empty() &&
       checkpoint.Has(prefix + layout->foreign_mark))) {
    return false;
  }
  if (!layout->usual_token_types.has_value()) return true;
  if (!checkpoint.Has(prefix + layout->token_type)) return false;
  POSENC_ASSIGN_OR_RETURN(const std::vector<int64_t> shape,
                          checkpoint.ShapeOf(prefix + layout->token_type));
  return !shape.empty() && shape[0] == *layout->usual_token_types;
}

bool SoundsLikeATable(const std::string& name) {
  const std::string lower = absl::AsciiStrToLower(name);
  return absl::c_any_of(
      std::initializer_list<const char*>{"emb", "pos", "tok", "wpe", "wte",
                                         "shared"},
      [&](const char* part) { return absl::StrContains(lower, part); });
}

}  // namespace

absl::StatusOr<std::vector<FoundLayout>> Recognize(
    Checkpoint& checkpoint, const std::string& model_type) {
  const std::vector<std::string> names = checkpoint.Names();
  std::vector<std::string> tied_names;
  for (const auto& tie : checkpoint.ties()) tied_names.push_back(tie.first);
  std::vector<FoundLayout> stacks;
  for (const CheckpointLayout& layout : KnownLayouts()) {
    // Two places are two models, such as a student and its teacher.
    std::vector<FoundLayout> found = Find(layout, names);
    if (found.empty()) found = Find(layout, tied_names);
    if (found.size() != 1) continue;
    bool fits = absl::c_linear_search(layout.model_types, model_type);
    if (model_type.empty()) {
      POSENC_ASSIGN_OR_RETURN(fits, LooksLike(checkpoint, found.front()));
    }
    if (fits && (stacks.empty() ||
                 stacks[0].layout->model_types == layout.model_types)) {
      stacks.push_back(found.front());
    }
  }
  return stacks;
}

std::string ListCandidates(Checkpoint& checkpoint) {
  constexpr int kMaxListed = 20;
  std::vector<std::string> names = checkpoint.Names();
  for (const auto& tie : checkpoint.ties()) names.push_back(tie.first);
  if (absl::c_any_of(names, SoundsLikeATable)) {
    std::erase_if(names, std::not_fn(SoundsLikeATable));
  }
  std::string list;
  int count = 0;
  for (const std::string& name : names) {
    // Its shard may not have been downloaded, and then the name alone must do.
    const absl::StatusOr<std::vector<int64_t>> shape = checkpoint.ShapeOf(name);
    if (shape.ok() && shape->size() != 2 &&
        (shape->size() != 3 || shape->front() != 1)) {
      continue;
    }
    if (++count > kMaxListed) return list + " and more";
    absl::StrAppend(&list, count == 1 ? "" : ", ", Quote(name),
                    shape.ok() ? " " + FormatShape(*shape) : "");
  }
  return count == 0 ? "none, since no tensor has two axes" : list;
}

}  // namespace posenc
