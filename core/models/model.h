// What can be known about a model_type: the columns of the table of models.

#ifndef POSENC_CORE_MODELS_MODEL_H_
#define POSENC_CORE_MODELS_MODEL_H_

#include <cstdint>
#include <utility>
#include <variant>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"
#include "posenc/v1/spec.pb.h"

namespace posenc::models {

// A whole number in the config. An empty `key` means that the model has none.
struct Setting {
  absl::string_view key;
  int64_t fallback = 0;
  absl::string_view alias;
};

struct Sizes {
  Setting width;
  Setting heads;
  Setting max_length;
};

// Where the width of a rotary head comes from. The quotient is width / heads.
enum class HeadDim {
  kKey,             // `head_dim`, else the row's default, else the quotient.
  kKeyNullDivides,  // Likewise, but an explicit null means the quotient.
  kQuotient,        // Always the quotient.
  kLatent,          // `qk_rope_head_dim`: the last channels of a longer head.
  kPerLayer,        // As kKey, but for `global_head_dim` or `per_layer_config`.
};

struct Rotary {
  v1::Pairing pairing = v1::PAIRING_HALF;
  // A flag, true by default. If it is false, the pairing is half.
  absl::string_view interleave_key;
  // A flag, false by default, that replaces rotary with ALiBi.
  absl::string_view alibi_key;

  HeadDim head = HeadDim::kKey;
  int64_t head_dim = 0;

  // The top-level spelling of the base, and its default. Zero means no default.
  absl::string_view base_key = "rope_theta";
  double base = 1e4;

  // The same for the fraction of a head that is rotated. Zero means always all
  // of it.
  absl::string_view partial_key = "partial_rotary_factor";
  double partial = 0;

  // Set if this key gives the rotated width, and nothing else can be changed.
  Setting rotary_dim;

  // JSON text that stands in for a missing `rope_parameters`.
  absl::string_view parameters;

  // The scalings that the model takes. Empty means all.
  std::vector<absl::string_view> scalings;
  // The model's own names for scalings, each with the usual one.
  std::vector<std::pair<absl::string_view, absl::string_view>> renamed;

  // Whether `original_max_position_embeddings` counts at the top level, and its
  // default there. Zero means none.
  bool top_level_original = true;
  int64_t original_length = 0;

  // Whether longrope has `short_mscale` and `long_mscale`.
  bool mscales = false;

  v1::AxisSplit split = v1::AXIS_SPLIT_UNSPECIFIED;
  // The default `mrope_section`, as JSON text. Empty means two equal axes.
  absl::string_view sections;
};

enum class Offset {
  kNone,
  kAfterPadding,  // fairseq's: `pad_token_id` + 1, and a zero row for padding.
  kTwo,           // Two, with the same zero row.
};

struct Sinusoidal {
  v1::Layout layout = v1::LAYOUT_SIN_COS;
  int frequency_shift = 0;
  // Unspecified means that the width must be even.
  v1::OddRule odd_rule = v1::ODD_RULE_UNSPECIFIED;
  Offset offset = Offset::kNone;
  // Speech2Text's encoder takes its frames for tokens with the id 0.
  double min_padding_id = 0;
  // A flag, false by default, without which the table is learned.
  absl::string_view enabling_key;
};

struct MaeGrid {};
struct DetrGrid {};

struct Alibi {
  // The object that holds `alibi`, `alibi_bias_max` and `softmax_scale`.
  absl::string_view options_key;
};

struct T5Buckets {};
struct Learned {};

// A known model whose encoding no spec can express.
struct Inexpressible {
  absl::string_view reason;
};

// A model that holds the configs of its parts.
struct Composite {
  absl::string_view text_type;
  // The model_type of `vision_config`, which the layer type "vision" chooses.
  absl::string_view vision_type;
  absl::string_view text_key = "text_config";
  // Whether the parts must be there, and may name other model types.
  bool open = false;
  // Whether the text model's keys may lie at the top level instead.
  bool flat = false;
};

enum class Table { kComputed, kLearned, kNone };

// A value of `layer_type`.
struct Layer {
  absl::string_view name;
  Table table = Table::kComputed;
  // Each replaces the model's, if it has a key.
  Sizes sizes;

  // For rotary models that key `rope_parameters` by layer type, these replace
  // the model's.
  absl::string_view base_key;
  double base = 0;
  // Whether `rope_scaling` reaches these layers.
  bool scaled = false;
};

enum class EmbeddingScale {
  kOne,
  kNoTokens,
  kRootOfWidth,
  kRootUnlessDisabled,  // By `scale_embedding`.
  kRootIfEnabled,
  kMultiplier,  // `embedding_multiplier`.
};

enum class SoftmaxScale {
  kInverseRootOfHead,
  kOne,
  kQueryScalar,  // The inverse root of `query_pre_attn_scalar`.
  kMultiplier,   // `attention_multiplier`.
};

struct Traits {
  std::vector<Layer> layers;
  // Whether the caller must name a layer type. Otherwise the first is the
  // default.
  bool must_choose = false;
  EmbeddingScale embedding = EmbeddingScale::kOne;
  SoftmaxScale softmax = SoftmaxScale::kInverseRootOfHead;
  absl::string_view note;
};

struct Model {
  absl::string_view type;
  Sizes sizes;
  std::variant<Rotary, Sinusoidal, MaeGrid, DetrGrid, Alibi, T5Buckets, Learned,
               Inexpressible, Composite>
      encoding;
  Traits traits;
};

// The table, one row for each model_type.
absl::Span<const Model> AllModels();

// The row of `type`, or null.
const Model* FindModel(absl::string_view type);

}  // namespace posenc::models

#endif  // POSENC_CORE_MODELS_MODEL_H_
