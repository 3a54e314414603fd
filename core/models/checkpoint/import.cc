#include "core/models/checkpoint/import.h"

#include <cmath>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/json/parse.h"
#include "core/models/checkpoint/recognize.h"
#include "core/models/config.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

std::vector<std::string> KnownModelTypes() {
  std::vector<std::string> types;
  for (const CheckpointLayout& layout : KnownLayouts()) {
    for (const std::string& type : layout.model_types) {
      if (!absl::c_linear_search(types, type)) types.push_back(type);
    }
  }
  return types;
}

absl::StatusOr<nlohmann::json> ReadConfig(const Checkpoint& checkpoint) {
  if (!checkpoint.config().has_value()) return nlohmann::json::object();
  const std::string path = *checkpoint.config();
  POSENC_ASSIGN_OR_RETURN(const std::string bytes,
                          ReadWholeFile(path, kMaxJsonBytes));
  absl::StatusOr<nlohmann::json> config = ParseJson(bytes);
  POSENC_RETURN_IF_ERROR(WithPrefix(Quote(path) + ": ", config.status()));
  return config;
}

// A size that is a number or [height, width], along one of those axes.
int64_t SideOf(const models::Key& size, size_t axis) {
  if (!size.is_list()) return size.Integer(models::kWidths, 1);
  const std::vector<int64_t> sides = size.Integers(models::kWidths);
  return axis < sides.size() ? sides[axis] : 1;
}

class Planner {
 public:
  Planner(Checkpoint& checkpoint, const nlohmann::json& config,
          const ImportOptions& options)
      : checkpoint_(checkpoint), options_(options), config_(config, answer_) {}

  absl::StatusOr<Import> Plan() && {
    model_type_ = options_.model_type.empty() ? config_["model_type"].Text("")
                                              : options_.model_type;
    POSENC_RETURN_IF_ERROR(CheckConfig());
    POSENC_ASSIGN_OR_RETURN(stacks_, Recognize(checkpoint_, model_type_));
    const std::vector<std::string> names = checkpoint_.Names();
    if (!options_.tensor.empty()) {
      POSENC_RETURN_IF_ERROR(TakeOne(options_.tensor));
    } else if (names.size() == 1 && options_.model_type.empty()) {
      POSENC_RETURN_IF_ERROR(TakeOne(names.front()));
    } else {
      POSENC_RETURN_IF_ERROR(TakeModel());
    }
    POSENC_RETURN_IF_ERROR(CheckConfig());
    return std::move(import_);
  }

 private:
  absl::Status CheckConfig() const {
    return WithPrefix(Quote(checkpoint_.config().value_or("").string()) + ": ",
                      answer_.status());
  }

  template <typename... Parts>
  absl::Status AskForATensor(const Parts&... why) {
    return InvalidArgument(
        Quote(checkpoint_.path().string()), ": ", why...,
        "; name a table with --tensor, and add --as token for a vocabulary. "
        "The candidates are ",
        ListCandidates(checkpoint_));
  }

  absl::Status Take(v1::TensorRole role, const std::string& name) {
    POSENC_ASSIGN_OR_RETURN(auto rows, checkpoint_.OpenTable(name));
    import_.tensors.push_back({role, name, std::move(rows)});
    if (checkpoint_.ties().contains(name)) {
      Note(Quote(name), " was read from ", Quote(checkpoint_.ties().at(name)),
           ", to which the file's metadata ties it");
    }
    return absl::OkStatus();
  }

  absl::Status TakeOne(const std::string& name) {
    if (!checkpoint_.Has(name)) {
      return AskForATensor("it has no tensor ", Quote(name));
    }
    if (!options_.layer_type.empty()) {
      return InvalidArgument(
          "--layer-type has no effect on a single tensor; leave it out");
    }
    const v1::TensorRole role = options_.role == v1::TENSOR_ROLE_UNSPECIFIED
                                    ? v1::TENSOR_ROLE_POSITION
                                    : options_.role;
    POSENC_RETURN_IF_ERROR(Take(role, name));
    for (const FoundLayout& stack : stacks_) {
      if (role == v1::TENSOR_ROLE_POSITION && stack.position() == name) {
        SetRules(*stack.layout);
      }
    }
    return absl::OkStatus();
  }

  absl::Status TakeModel() {
    if (options_.role != v1::TENSOR_ROLE_UNSPECIFIED) {
      return AskForATensor("--as is for one tensor, and it has several");
    }
    POSENC_ASSIGN_OR_RETURN(const FoundLayout stack, ChooseStack());
    const auto& [layout, prefix] = stack;
    import_.whole_model = true;
    POSENC_RETURN_IF_ERROR(Take(v1::TENSOR_ROLE_POSITION, stack.position()));
    SetRules(*layout);
    if (layout->token.empty()) return absl::OkStatus();

    POSENC_RETURN_IF_ERROR(TakeTokens(stack));
    if (layout->token_type.empty()) return absl::OkStatus();
    if (!checkpoint_.Has(prefix + layout->token_type)) {
      return AskForATensor("it lacks ", Quote(prefix + layout->token_type));
    }
    return Take(v1::TENSOR_ROLE_TOKEN_TYPE, prefix + layout->token_type);
  }

  absl::StatusOr<FoundLayout> ChooseStack() {
    if (stacks_.empty() && model_type_.empty()) {
      return AskForATensor(
          "it has no config.json, its tensors are not a known model's, and "
          "--model-type is not given");
    }
    if (stacks_.empty()) {
      return AskForATensor(
          "the model_type ", Quote(model_type_),
          absl::c_linear_search(KnownModelTypes(), model_type_)
              ? " has one position tensor, and here it is missing or repeated"
              : " is not one whose tables are known");
    }
    std::vector<std::string> choices;
    for (const FoundLayout& stack : stacks_) {
      if (stack.layout->layer_type == options_.layer_type) return stack;
      choices.push_back(stack.layout->layer_type);
    }
    if (!options_.layer_type.empty()) {
      return InvalidArgument(
          "--layer-type is ", Quote(options_.layer_type), "; ",
          choices[0].empty() ? "leave it out, since the model has one stack"
                             : "use " + absl::StrJoin(choices, " or "));
    }
    if (choices.size() > 1) {
      Note("these are the ", choices[0], "'s tables; --layer-type ", choices[1],
           " takes the ", choices[1], "'s");
    }
    return stacks_.front();
  }

  absl::Status TakeTokens(const FoundLayout& stack) {
    for (const std::string& name : stack.layout->token) {
      if (!checkpoint_.Has(stack.prefix + name)) continue;
      POSENC_RETURN_IF_ERROR(Take(v1::TENSOR_ROLE_TOKEN, stack.prefix + name));
      const int64_t width = import_.tensors.back().rows->info().shape(1);
      if (width != positions().shape(1)) {
        import_.tensors.pop_back();
        Note("the vocabulary is left out: it is ", width,
             " wide, and the model projects it before adding positions");
      }
      return absl::OkStatus();
    }
    Note("there is no vocabulary, since the checkpoint lacks ",
         Quote(stack.prefix + stack.layout->token.front()));
    return absl::OkStatus();
  }

  void SetRules(const CheckpointLayout& layout) {
    v1::RowRules& rules = import_.rules.emplace();
    rules.set_offset(layout.offset);
    rules.set_types_index_tokens(layout.types_index_tokens);
    if (layout.padding_row) rules.set_padding_row(*layout.padding_row);
    if (layout.counts_from_padding_id) {
      const int64_t id = config_["pad_token_id"].Integer({0, 1e15}, 1);
      rules.set_padding_token_id(id);
      rules.set_padding_row(id);
      rules.set_offset(id + 1);
    }
    if (layout.may_scale_tokens && config_["scale_embedding"].Flag(false)) {
      rules.set_token_scale(std::sqrt(positions().shape(1)));
    }
    if (layout.is_image) SetGrid(rules);

    if (model_type_.empty()) {
      Note("with no config.json, the tensors were taken for those of ",
           absl::StrJoin(layout.model_types, " or "),
           " with its default settings; --model-type names another");
    }
    if (checkpoint_.unread_config().has_value()) {
      Note(Quote(checkpoint_.unread_config()->string()),
           " was not read, since it may be another model's; to use it, begin "
           "the checkpoint's file name with \"model\"");
    }
    if (!layout.note.empty()) Note(layout.note);
  }

  // The config's grid if it fits the table, and otherwise a square.
  void SetGrid(v1::RowRules& rules) {
    rules.set_class_rows(1);
    const int64_t cells = positions().shape(0) - 1;
    std::vector<int64_t> grid;
    for (const size_t axis : {0, 1}) {
      grid.push_back(SideOf(config_["image_size"], axis) /
                     SideOf(config_["patch_size"], axis));
    }
    if (ElementCount(grid) != cells) {
      grid.assign(2, std::llround(std::sqrt(cells)));
    }
    if (ElementCount(grid) == cells) {
      rules.mutable_grid()->Add(grid.begin(), grid.end());
    } else {
      Note("the shape of its ", cells,
           " patches is not known; set it with `posenc store publish --grid "
           "HxW`");
    }
  }

  const v1::TensorInfo& positions() const {
    return import_.tensors.front().rows->info();
  }

  template <typename... Parts>
  void Note(const Parts&... parts) {
    import_.notes.push_back(absl::StrCat(parts...));
  }

  Checkpoint& checkpoint_;
  const ImportOptions& options_;
  models::Answer answer_;  // Holds the first fault in the config.
  models::Key config_;
  std::string model_type_;
  std::vector<FoundLayout> stacks_;
  Import import_;
};

}  // namespace

absl::StatusOr<Import> PlanImport(const std::string& path,
                                  const ImportOptions& options) {
  const std::vector<std::string> known = KnownModelTypes();
  if (!options.model_type.empty() &&
      !absl::c_linear_search(known, options.model_type)) {
    return InvalidArgument("--model-type is ", Quote(options.model_type),
                           "; use one of ", absl::StrJoin(known, ", "));
  }
  POSENC_ASSIGN_OR_RETURN(Checkpoint checkpoint, Checkpoint::Open(path));
  POSENC_ASSIGN_OR_RETURN(const nlohmann::json config, ReadConfig(checkpoint));
  return Planner(checkpoint, config, options).Plan();
}

}  // namespace posenc
