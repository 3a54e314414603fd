// Where the checkpoints of known models keep their tables, and how the models
// read them.

#ifndef POSENC_CORE_MODELS_CHECKPOINT_LAYOUTS_H_
#define POSENC_CORE_MODELS_CHECKPOINT_LAYOUTS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace posenc {

// One stack of layers of one kind of model. Tensors are named as the bare model
// names them, and a task head puts a prefix before that.
struct CheckpointLayout {
  // Its `model_type` in config.json.
  std::vector<std::string> model_types;

  // For a model with several stacks. The first in the table is the default.
  std::string layer_type;

  std::string position;

  // The first that is present. Of tied tensors, any one may have been saved.
  std::vector<std::string> token;

  std::string token_type;

  // With no config.json, these tell it from models whose tables have the same
  // names: a tensor that it has, one that it lacks, and its token types.
  std::string mark;
  std::string foreign_mark;
  std::optional<int64_t> usual_token_types;

  // As in RowRules.
  int64_t offset = 0;
  std::optional<int64_t> padding_row;
  bool types_index_tokens = false;

  // Padding is the config's `pad_token_id`, which is also the number of its
  // row. Positions begin on the next.
  bool counts_from_padding_id = false;

  // The config's `scale_embedding` multiplies tokens by the root of the width.
  bool may_scale_tokens = false;

  // A class row, and then a grid of patches.
  bool is_image = false;

  // Something that the user should know.
  std::string note;
};

const std::vector<CheckpointLayout>& KnownLayouts();

}  // namespace posenc

#endif  // POSENC_CORE_MODELS_CHECKPOINT_LAYOUTS_H_
