#include "core/models/extend/image_size.h"

#include <array>
#include <optional>
#include <string>

#include "absl/algorithm/container.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/formats/json/parse.h"
#include "core/models/catalog.h"
#include "core/models/extend/tensor_edits.h"
#include "core/tensor/tensor_info.h"

namespace posenc::models {
namespace {

using Size = std::array<int64_t, 2>;  // Height and width.

constexpr int64_t kMaxSide = 65'536;

// transformers runs these at a size that is not square. The others either build
// a square table, or take the one that they loaded for a square.
constexpr absl::string_view kTypesWithAnyShape[] = {
    "deit", "donut-swin", "ijepa", "swin", "swinv2", "vit"};

// The size of their biases follows the window, and not the image.
constexpr absl::string_view kTypesWithWindows[] = {
    "donut-swin", "maskformer-swin", "swin", "swin2sr", "swinv2"};

// Where transformers does not interpolate a table bicubically.
constexpr absl::string_view kBilinearTypes[] = {"dpt", "tipsv2_vision_model"};
constexpr absl::string_view kAntialiasedTypes[] = {
    "dinov2_with_registers", "rf_detr_dinov2", "tipsv2_vision_model"};

// The value of a key that is one side or two, or of its default.
std::optional<Size> SizeOf(const Part& part, const Draft& config,
                           const char* name) {
  const Json* value = &config.Get(KeyIn(part.path, name));
  if (value->is_null()) value = &Field(part.defaults, name);
  const Json sides = value->is_array() ? *value : Json::array({*value, *value});
  const Range range = {1, kMaxSide};
  if (sides.size() != 2 || !range.Contains(sides[0]) ||
      !range.Contains(sides[1])) {
    return std::nullopt;
  }
  return Size{sides[0].get<int64_t>(), sides[1].get<int64_t>()};
}

std::string InWords(const Size& size) { return absl::StrJoin(size, "x"); }

bool IsBiasTable(const v1::PositionTensor& tensor) {
  return absl::EndsWith(tensor.name(), "relative_position_bias_table");
}

class ImagePlanner {
 public:
  ImagePlanner(const Part& part, Size size, Draft& config,
               v1::PlanExtensionResponse& plan)
      : part_(part),
        size_(size),
        config_(config),
        plan_(plan),
        current_(*SizeOf(part, config, "image_size")),
        patch_(*SizeOf(part, config, "patch_size")) {}

  absl::Status Plan() {
    POSENC_RETURN_IF_ERROR(Check());
    plan_.mutable_image_size()->Assign(size_.begin(), size_.end());
    plan_.mutable_current_image_size()->Assign(current_.begin(),
                                               current_.end());
    plan_.set_kind(part_.model.kind());
    // Some models take only a list.
    const bool is_side =
        size_[0] == size_[1] && !Field(part_.defaults, "image_size").is_array();
    config_.Set(part_, "image_size", is_side ? Json(size_[0]) : Json(size_));
    const bool has_windows =
        absl::c_linear_search(kTypesWithWindows, part_.type);
    for (const v1::PositionTensor& tensor : part_.model.tensors()) {
      if (has_windows && tensor.kind() == v1::ENCODING_KIND_RELATIVE) continue;
      POSENC_RETURN_IF_ERROR(Resize(tensor));
    }
    if (part_.type == "vit_mae") ResizeStoredSinusoids();
    plan_.set_summary(
        plan_.tensors().empty()
            ? "No tensor follows the image's size, so only the configs change."
            : absl::StrCat("The positions are interpolated from ",
                           InWords(Cells(current_)), " to ",
                           InWords(Cells(size_)),
                           " patches, as transformers does it."));
    plan_.set_fine_tuning(
        "It usually works without fine-tuning, but only gains from a larger "
        "image with it.");
    // Swin V2 computes its biases, so its window can stay.
    if (has_windows && part_.model.has_spec() &&
        absl::c_any_of(part_.model.tensors(), IsBiasTable)) {
      ScaleWindow();
    }
    return WithPrefix("transformers cannot load that size: ",
                      Resolve(config_.json(), part_.choice).status());
  }

 private:
  Size Cells(const Size& size) const {
    return {size[0] / patch_[0], size[1] / patch_[1]};
  }

  absl::Status Check() const {
    for (int i = 0; i < 2; ++i) {
      if (size_[i] % patch_[i] == 0) continue;
      const int64_t lower = size_[i] / patch_[i] * patch_[i];
      return InvalidArgument(
          "the image size ", size_[i], " is not a multiple of the patch size ",
          patch_[i], "; use ", lower > 0 ? absl::StrCat(lower, " or ") : "",
          lower + patch_[i]);
    }
    if (size_ == current_) {
      return InvalidArgument("the model takes ", InWords(size_),
                             " already; give another size");
    }
    if (size_[0] != size_[1] &&
        !absl::c_linear_search(kTypesWithAnyShape, part_.type)) {
      return InvalidArgument(
          "transformers cannot load and run a ", part_.type,
          " model that is made for ", InWords(size_),
          ", since it takes its table for a square; give a square size");
    }
    if (absl::c_count_if(config_.json(), [](const Json& value) {
          return value.contains("image_size");
        }) > 1) {
      return InvalidArgument(
          "several parts of this model have an image size, and posenc cannot "
          "keep them in step");
    }
    if (part_.defaults.contains("pretrain_image_size") ||
        part_.type == "llama4_vision_model") {
      return InvalidArgument("no way to resize the positions of ", part_.type,
                             " is known");
    }
    for (const char* name : {"image_token_id", "image_token_index"}) {
      if (config_.Get(name).is_null()) continue;
      return InvalidArgument(
          "another image size would change how many tokens an image gives to "
          "the language "
          "model, which posenc does not rewrite; extend the vision model by "
          "itself");
    }
    return absl::OkStatus();
  }

  absl::Status Resize(const v1::PositionTensor& tensor) {
    if (IsBiasTable(tensor)) {
      // BEiT keeps three rows for its class token, last.
      ResizeBiases(Cells(current_), Cells(size_), 3,
                   v1::RESAMPLING_FILTER_LINEAR);
      return absl::OkStatus();
    }
    const int axis = tensor.shape_size() - 2;
    const int64_t kept =
        axis < 0 ? -1 : tensor.shape(axis) - ElementCount(Cells(current_));
    if (tensor.kind() != v1::ENCODING_KIND_LEARNED || axis > 1 || kept < 0 ||
        kept > 2) {
      return InvalidArgument("no way to resize ", tensor.name(), " of ",
                             part_.type, " is known");
    }
    ResizeTable(tensor.name(), {tensor.shape().begin(), tensor.shape().end()},
                kept);
    return absl::OkStatus();
  }

  void ResizeTable(const std::string& name, const std::vector<int64_t>& shape,
                   int64_t kept) {
    std::vector<int64_t> new_shape = shape;
    new_shape.end()[-2] = kept + ElementCount(Cells(size_));
    v1::Interpolation& interpolation =
        Interpolate(Cells(current_), Cells(size_),
                    absl::c_linear_search(kBilinearTypes, part_.type)
                        ? v1::RESAMPLING_FILTER_LINEAR
                        : v1::RESAMPLING_FILTER_BICUBIC,
                    AddTensorEdit(name, shape, new_shape, plan_));
    interpolation.set_first_rows(kept);
    interpolation.mutable_resampling()->set_antialias(
        absl::c_linear_search(kAntialiasedTypes, part_.type));
    if (shape.size() == 2) {
      AddTensorEdit("position_ids", {1, shape[0]}, {1, new_shape[0]}, plan_)
          .set_counts_up(true);
    }
  }

  // transformers interpolates these too, which keeps the trained coordinates.
  void ResizeStoredSinusoids() {
    for (const char* name :
         {"embeddings.position_embeddings", "decoder_pos_embed"}) {
      ResizeTable(name, {1, 1 + ElementCount(Cells(current_)), 0}, 1);
    }
  }

  // A table of biases has a row for each offset between two cells of a window.
  void ResizeBiases(const Size& window, const Size& new_window,
                    int64_t class_rows, v1::ResamplingFilter filter) {
    const Size from = {2 * window[0] - 1, 2 * window[1] - 1};
    const Size to = {2 * new_window[0] - 1, 2 * new_window[1] - 1};
    Interpolate(from, to, filter,
                AddTensorEdit("relative_position_bias_table",
                              {ElementCount(from) + class_rows, 0},
                              {ElementCount(to) + class_rows, 0}, plan_))
        .set_last_rows(class_rows);
    // Older checkpoints store the index into it.
    const int64_t tokens = ElementCount(window) + (class_rows > 0 ? 1 : 0);
    const int64_t new_tokens =
        ElementCount(new_window) + (class_rows > 0 ? 1 : 0);
    v1::EncodingSpec& spec =
        *AddTensorEdit("relative_position_index", {tokens, tokens},
                       {new_tokens, new_tokens}, plan_)
             .mutable_spec();
    spec = part_.model.spec();
    spec.mutable_relative_index()->mutable_window()->mutable_shape()->Assign(
        new_window.begin(), new_window.end());
  }

  // Swin's authors scale the window with the image: 7 at 224, and 12 at 384.
  void ScaleWindow() {
    const std::optional<Size> window = SizeOf(part_, config_, "window_size");
    if (!window || size_[0] != size_[1] || current_[0] != current_[1] ||
        (*window)[0] * size_[0] % current_[0] != 0) {
      plan_.add_notes(
          "The window stays as it is, since it does not scale to a whole "
          "number of patches.");
      return;
    }
    const int64_t side = (*window)[0] * size_[0] / current_[0];
    config_.Set(part_, "window_size", side);
    ResizeBiases(*window, {side, side}, 0, v1::RESAMPLING_FILTER_BICUBIC);
    plan_.set_summary(absl::StrCat(
        "The window goes from ", (*window)[0], " to ", side,
        " patches with the image, and its biases are interpolated."));
    plan_.set_fine_tuning(
        "It needs fine-tuning: a new window loses accuracy until then.");
  }

  const Part& part_;
  Size size_;
  Draft& config_;
  v1::PlanExtensionResponse& plan_;
  Size current_;
  Size patch_;
};

}  // namespace

absl::Status PlanImageSize(absl::Span<const int64_t> size,
                           const std::vector<Part>& parts, Draft& config,
                           v1::PlanExtensionResponse& plan) {
  if (size.size() > 2 || absl::c_any_of(size, [](int64_t side) {
        return side < 1 || side > kMaxSide;
      })) {
    return InvalidArgument("the image size is ", FormatShape(size),
                           ", but it must be one or two numbers from 1 to ",
                           kMaxSide);
  }
  for (const Part& part : parts) {
    if (!SizeOf(part, config, "image_size") ||
        !SizeOf(part, config, "patch_size")) {
      continue;
    }
    return ImagePlanner(part, {size.front(), size.back()}, config, plan).Plan();
  }
  return InvalidArgument("the config of ", plan.model_type(),
                         " has no image_size and patch_size to change; for a "
                         "text model, give a length");
}

}  // namespace posenc::models
