// The part of a model that a request is about, and the settings that every
// family reads from it.

#ifndef POSENC_CORE_MODELS_PART_H_
#define POSENC_CORE_MODELS_PART_H_

#include <cstdint>

#include "absl/strings/string_view.h"
#include "core/models/config.h"
#include "core/models/model.h"

namespace posenc::models {

// One kind of layer of one model, with the object that configures that model.
struct Part {
  Answer& answer() const { return config.answer(); }

  int64_t Read(const Setting& setting, Range range) const;
  int64_t Width() const;
  int64_t Heads() const;
  int64_t MaxLength() const;

  // Sets the answer's max_length and embedding_scale, and adds the row's note.
  void Describe() const;

  // Sets the answer's softmax_scale, for heads of `head_dim` channels.
  void SetSoftmaxScale(double head_dim) const;

  // Fails because the table of `what` lies in the checkpoint.
  void FailAsLearned(absl::string_view what) const;

  // Refuses a key of `config` that concerns positions and was not read.
  void RefuseUnreadPositionKeys() const;

  const Model& model;
  const Layer& layer;
  Key config;
};

// Whether `name` is that of a setting for rotary or ALiBi.
bool IsPositionKey(absl::string_view name);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_PART_H_
