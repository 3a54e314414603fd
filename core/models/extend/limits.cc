#include "core/models/extend/limits.h"

#include <array>
#include <cmath>
#include <utility>

#include "core/base/status.h"
#include "core/models/catalog.h"

namespace posenc::models {
namespace {

// `key` is one side, a height and a width, or a shortest edge. Each side is
// multiplied by its `scale`.
void ScaleSize(Draft& file, const std::string& key,
               const std::array<double, 2>& scale, bool is_square) {
  const Json size = file.Get(key);
  const auto scaled = [&](const Json& side, double factor) {
    return std::lround(side.get<double>() * factor);
  };
  const Json& height = Field(size, "height");
  const Json& width = Field(size, "width");
  const Json& side = size.is_number() ? size : Field(size, "shortest_edge");
  if (kLengths.Contains(height) && kLengths.Contains(width)) {
    file.Set(KeyIn(key, "height"), scaled(height, scale[0]));
    file.Set(KeyIn(key, "width"), scaled(width, scale[1]));
  } else if (kLengths.Contains(side) && is_square) {
    file.Set(size.is_number() ? key : KeyIn(key, "shortest_edge"),
             scaled(side, scale[0]));
  } else if (kLengths.Contains(side)) {
    file.Set(key, {{"height", scaled(side, scale[0])},
                   {"width", scaled(side, scale[1])}});
  }
}

// A preprocessor may resize an image, and then crop it. Its last step gets the
// new size, and a resize before a crop keeps its margin.
void EditImageSize(Draft& file, const std::string& path,
                   const v1::PlanExtensionResponse& plan) {
  const Json& crop = file.Get(KeyIn(path, "crop_size"));
  const bool crops =
      !crop.is_null() && file.Get(KeyIn(path, "do_center_crop")) != false;
  const Json& last = crops ? crop : file.Get(KeyIn(path, "size"));
  std::array<double, 2> scale = {};
  for (int i = 0; i < 2; ++i) {
    const Json* side =
        last.is_number() ? &last : &Field(last, i == 0 ? "height" : "width");
    if (side->is_null()) side = &Field(last, "shortest_edge");
    if (!kLengths.Contains(*side)) return;
    scale[i] = plan.image_size(i) / side->get<double>();
  }
  const bool is_square = plan.image_size(0) == plan.image_size(1);
  ScaleSize(file, KeyIn(path, "size"), scale, is_square);
  if (crops) ScaleSize(file, KeyIn(path, "crop_size"), scale, is_square);
}

}  // namespace

absl::StatusOr<ConfigEdits> EditLimits(const std::string& file, Json json,
                                       const v1::PlanExtensionResponse& plan) {
  Draft draft(file, std::move(json));
  if (plan.image_size_size() == 2) {
    EditImageSize(
        draft,
        draft.Get("image_processor").is_object() ? "image_processor" : "",
        plan);
    return draft.edits();
  }
  for (const char* name : {"model_max_length", "max_len", "max_seq_length"}) {
    if (draft.Get(name).is_string()) {
      return InvalidArgument(name, " is text, but it must be a number");
    }
    draft.Raise(name, plan.length());
  }
  // A lower one is a choice, such as the length of a summary.
  if (draft.Get("max_length") == plan.current_length()) {
    draft.Raise("max_length", plan.length());
  }
  return draft.edits();
}

}  // namespace posenc::models
