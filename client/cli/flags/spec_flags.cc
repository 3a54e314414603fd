#include "client/cli/flags/spec_flags.h"

#include <algorithm>

#include "client/cli/flags/rope_seq_len.h"
#include "client/cli/flags/spec_files.h"
#include "core/base/limits.h"

namespace posenc::cli {
namespace {

// A setter for a numeric field of a message.
template <typename Message, typename T>
Command::Setter Field(Message& message, void (Message::*set)(T)) {
  return [&message, set](const std::string& text) {
    T value = 0;
    absl::Status status = ParseFlag(text, value);
    (message.*set)(value);
    return status;
  };
}

template <typename T>
Command::Setter Value(T* target) {
  return [target](const std::string& text) { return ParseFlag(text, *target); };
}

absl::StatusOr<v1::T5BucketsSpec> T5Buckets(const std::string& layer_type) {
  v1::T5BucketsSpec spec;
  if (layer_type == "encoder") spec.set_stack(v1::T5_STACK_ENCODER);
  if (layer_type == "decoder") spec.set_stack(v1::T5_STACK_DECODER);
  if (spec.stack() != v1::T5_STACK_UNSPECIFIED) return spec;
  return InvalidArgument(
      "--t5 needs --layer-type encoder or --layer-type decoder");
}

absl::Status SetGridShape(const SpecContext& context, ChosenSpec& chosen) {
  auto& axes = *chosen.spec.mutable_grid()->mutable_axes();
  if (context.merge_size != 0) {
    chosen.spec.mutable_grid()->set_merge_size(context.merge_size);
  }
  if (context.grid.empty()) {
    for (v1::GridAxis& axis : axes) {
      if (axis.has_length() || !axis.normalize()) continue;
      if (!context.describes) {
        return InvalidArgument(
            "this encoding depends on the grid's shape; add --grid HxW");
      }
      axis.set_length(1);
      chosen.assumed_grid = true;
    }
    return absl::OkStatus();
  }
  if (static_cast<int>(context.grid.size()) != axes.size()) {
    return InvalidArgument("--grid has ", context.grid.size(),
                           " axes, but the spec has ", axes.size(),
                           "; give a length for each");
  }
  for (int i = 0; i < axes.size(); ++i) axes[i].set_length(context.grid[i]);
  return absl::OkStatus();
}

}  // namespace

void SpecFlags::AddTo(Command& command) {
  const auto add = [&](const std::string& flag, const std::string& placeholder,
                       int sources, const std::string& help,
                       const Command::Setter& set) {
    command.AddFlag(flag, placeholder, help,
                    [=, this](const std::string& text) {
                      given_.push_back({flag, sources});
                      return set(text);
                    });
  };
  using Sinusoidal = v1::SinusoidalSpec;
  constexpr int kWaves = kSinusoidal | kGrid | kRotary;
  constexpr int kLoaded = kModel | kJson;

  command.StartGroup(
      "A sinusoidal encoding, by default the Transformer paper's");
  add("--dim", "N", kWaves,
      "The embedding width (d_model), or with --rotary the head_dim",
      Value(&dim_));
  add("--base", "B", kWaves,
      "The base of the frequencies; RoPE's theta (10000)",
      Field(sinusoidal_, &Sinusoidal::set_base));
  add("--layout", "LAYOUT", kSinusoidal | kGrid,
      "interleaved (the default), sin-cos, cos-sin, or for timm's grids "
      "sin-cos-across-axes",
      OneOf<v1::Layout>(
          {{"interleaved", v1::LAYOUT_INTERLEAVED},
           {"sin-cos", v1::LAYOUT_SIN_COS},
           {"cos-sin", v1::LAYOUT_COS_SIN},
           {"sin-cos-across-axes", v1::LAYOUT_SIN_COS_ACROSS_AXES}},
          [this](v1::Layout layout) { sinusoidal_.set_layout(layout); }));
  add("--frequency-shift", "S", kSinusoidal,
      "Use dim/2 - S in the exponent; 1 for fairseq and Whisper (0)",
      Field(sinusoidal_, &Sinusoidal::set_frequency_shift));
  add("--position-scale", "S", kSinusoidal | kGrid,
      "Multiplies each position (1)",
      Field(sinusoidal_, &Sinusoidal::set_position_scale));
  add("--position-offset", "O", kSinusoidal | kGrid,
      "Added to each position before it is scaled (0)",
      Field(sinusoidal_, &Sinusoidal::set_position_offset));
  add("--amplitude", "A", kWaves | kLoaded,
      "Multiplies every value; it replaces a model's attention factor (1)",
      Field(sinusoidal_, &Sinusoidal::set_amplitude));
  add("--odd-rule", "RULE", kSinusoidal,
      "The last channel of an odd --dim: extra-sine (the default) or zero",
      OneOf<v1::OddRule>(
          {{"extra-sine", v1::ODD_RULE_EXTRA_SINE},
           {"zero", v1::ODD_RULE_ZERO}},
          [this](v1::OddRule rule) { sinusoidal_.set_odd_rule(rule); }));
  add("--padding-row", "R", kSinusoidal,
      "Make the row all zeros where position + offset is R",
      Field(sinusoidal_, &Sinusoidal::set_padding_row));
  add("--axis-order", "ORDER", kGrid,
      "With --grid: the order of the axes' channels, such as xy",
      Value(&axis_order_));
  add("--class-rows", "N", kGrid,
      "With --grid: rows of zeros for class tokens, before the first patch (0)",
      Value(&class_rows_));

  command.StartGroup("A model's encoding, or any encoding as JSON");
  add("--model", "MODEL", kModel,
      "ORG/NAME on the Hugging Face hub, or a folder, config.json, params.json "
      "or GGUF file",
      PathInto(&model_.name));
  add("--layer", "N", kModel, "Which of the model's layers, from 0",
      Value(&model_.layer));
  add("--layer-type", "TYPE", kModel | kT5,
      "Which kind of layer or which part, such as decoder, sliding_attention "
      "or vision",
      Value(&model_.layer_type));
  add("--seq-len", "L", kLoaded | kLearned,
      "The sequence length, for a RoPE scaling that depends on it (the largest "
      "position + 1)",
      Value(&seq_len_));
  add("--spec", "JSON|FILE", kJson, "An EncodingSpec as JSON", Value(&json_));
  add("--compatibility", "MODE", kRotary | kAlibi | kLoaded,
      "exact (the default), or round as transformers-float32 (RoPE) or "
      "falcon-bfloat16 (ALiBi) does",
      OneOf<v1::Compatibility>(
          {{"exact", v1::COMPATIBILITY_EXACT},
           {"transformers-float32", v1::COMPATIBILITY_TRANSFORMERS_FLOAT32},
           {"falcon-bfloat16", v1::COMPATIBILITY_FALCON_BFLOAT16}},
          [this](v1::Compatibility mode) { compatibility_ = mode; }));

  command.StartGroup("RoPE (rotary position embedding)");
  command.AddSwitch("--rotary", "Use RoPE; needs --dim and --pairing",
                    &rotary_);
  add("--pairing", "PAIRING", kRotary,
      "Which channels rotate together: half (as in rotate_half) or interleaved",
      OneOf<v1::Pairing>(
          {{"half", v1::PAIRING_HALF},
           {"interleaved", v1::PAIRING_INTERLEAVED}},
          [this](v1::Pairing pairing) { rotary_spec_.set_pairing(pairing); }));
  add("--rotary-dim", "N", kRotary, "Rotate only this many channels of a head",
      Field(rotary_spec_, &v1::RotarySpec::set_rotary_dim));
  frequencies_.AddTo(
      command, "frequencies", "LIST",
      "Use these frequencies instead of --base, such as inv_freq.npy");
  command.AddPreparation([this] {
    if (!frequencies_.given()) return absl::OkStatus();
    given_.push_back({"--frequencies", kRotary | kLoaded});
    return frequencies_.CheckSize(kMaxWidth / 2, "the pairs of a head");
  });

  command.StartGroup("Attention biases");
  command.AddSwitch("--alibi", "Use ALiBi's biases; needs --heads", &alibi_);
  add("--heads", "N", kAlibi,
      "The total number of attention heads, which sets the slopes",
      Value(&heads_));
  add("--first-head", "H", kAlibi | kLoaded,
      "For tensor parallelism: output only the heads from H on (0)",
      Value(&first_head_));
  add("--head-count", "K", kAlibi | kLoaded,
      "For tensor parallelism: output only K of the --heads (all the rest)",
      Value(&head_count_));
  command.AddSwitch(
      "--t5", "Use T5's relative position buckets; needs --layer-type", &t5_);

  learned_.AddTo(command);
}

bool SpecFlags::gives_only_size() const {
  return !rotary_ && !alibi_ && !t5_ && !learned_.any_given() &&
         std::all_of(given_.begin(), given_.end(), [](const GivenFlag& given) {
           return given.flag == "--dim" || given.flag == "--class-rows";
         });
}

bool SpecFlags::gives_only_model() const {
  return FindSource({}).ok() &&
         std::all_of(given_.begin(), given_.end(), [](const GivenFlag& given) {
           return given.flag == "--model" || given.flag.starts_with("--layer");
         });
}

absl::StatusOr<SpecFlags::Source> SpecFlags::FindSource(
    const SpecContext& context) const {
  std::vector<std::pair<Source, absl::string_view>> named;
  if (!model_.name.empty()) named.emplace_back(kModel, "--model");
  if (!json_.empty()) named.emplace_back(kJson, "--spec");
  if (rotary_) named.emplace_back(kRotary, "--rotary");
  if (alibi_) named.emplace_back(kAlibi, "--alibi");
  if (t5_) named.emplace_back(kT5, "--t5");
  if (learned_.names_table()) named.emplace_back(kLearned, "--learned");
  if (named.size() > 1) {
    return InvalidArgument(named[0].second, " and ", named[1].second,
                           " both choose the encoding; keep one");
  }
  const auto applies_to_learned = [](const GivenFlag& given) {
    return (given.sources & kLearned) != 0;
  };
  if (named.empty() && !context.default_table.name.empty() &&
      std::all_of(given_.begin(), given_.end(), applies_to_learned)) {
    named.emplace_back(kLearned, "a stored table");
  }
  if (named.empty()) {
    named.emplace_back(
        context.grid.empty() ? kSinusoidal : kGrid,
        context.grid.empty() ? "a sinusoidal encoding" : "a grid");
  }
  const auto& [source, name] = named.front();
  if (source != kLearned && !reads_weights() && learned_.any_given()) {
    return InvalidArgument(
        "--past-end, --filter, --align-corners and --antialias do not apply "
        "to ",
        name, "; they go with --learned");
  }
  for (const GivenFlag& given : given_) {
    if ((given.sources & source) == 0) {
      return InvalidArgument(
          given.flag, " does not apply to ", name,
          "; leave it out, or see --help for what it goes with");
    }
  }
  return source;
}

absl::StatusOr<v1::GridSpec> SpecFlags::GridWithEqualAxes(int dim,
                                                          int axes) const {
  const std::string letters = std::string("tyx").substr(std::max(0, 3 - axes));
  const std::string order =
      axes == 1 && axis_order_.empty() ? letters : axis_order_;
  if (axes > 3 || !std::is_permutation(order.begin(), order.end(),
                                       letters.begin(), letters.end())) {
    return InvalidArgument(
        "models differ in which axis of a grid comes first in a row; choose "
        "with "
        "--axis-order (xy for MAE and DiT, yx for DETR, txy for video), or use "
        "--model or --spec");
  }
  if (dim % (2 * axes) != 0) {
    return InvalidArgument(
        "--dim is ", dim, "; to give each of ", axes,
        " axes an even number of channels, use a multiple of ", 2 * axes);
  }
  v1::GridSpec grid;
  for (const char letter : order) {
    grid.add_channel_order(letters.find(letter));
    v1::GridAxis& axis = *grid.add_axes();
    axis.set_dim(dim / axes);
    axis.set_position_offset(sinusoidal_.position_offset());
    if (sinusoidal_.has_position_scale()) {
      axis.set_position_scale(sinusoidal_.position_scale());
    }
  }
  if (sinusoidal_.has_base()) grid.set_base(sinusoidal_.base());
  grid.set_layout(sinusoidal_.layout());
  grid.set_class_rows(class_rows_);
  return grid;
}

absl::StatusOr<ChosenSpec> SpecFlags::Read(Source source, const Client& client,
                                           const SpecContext& context) const {
  const std::optional<int> dim = dim_.has_value() ? dim_ : context.width;
  if ((source & (kSinusoidal | kGrid | kRotary)) != 0 && !dim.has_value()) {
    return InvalidArgument(
        "no width is given; add --dim N, or use --model or --spec");
  }
  ChosenSpec chosen;
  v1::EncodingSpec& spec = chosen.spec;
  if (source == kSinusoidal) {
    *spec.mutable_sinusoidal() = sinusoidal_;
    spec.mutable_sinusoidal()->set_dim(*dim);
  } else if (source == kGrid) {
    POSENC_ASSIGN_OR_RETURN(*spec.mutable_grid(),
                            GridWithEqualAxes(*dim, context.grid.size()));
  } else if (source == kRotary) {
    v1::RotarySpec& rotary = *spec.mutable_rotary() = rotary_spec_;
    rotary.set_head_dim(*dim);
    if (sinusoidal_.has_base()) rotary.set_base(sinusoidal_.base());
  } else if (source == kAlibi) {
    if (!heads_.has_value()) {
      return InvalidArgument(
          "--alibi needs --heads N, the model's total number of heads",
          head_count_ ? "; --head-count only selects some of them" : "");
    }
    spec.mutable_alibi()->set_heads(*heads_);
  } else if (source == kT5) {
    POSENC_ASSIGN_OR_RETURN(*spec.mutable_t5_buckets(),
                            T5Buckets(model_.layer_type));
  } else if (source == kLearned || reads_weights()) {
    const VersionName table =
        reads_weights() ? ModelWeights::Name() : context.default_table;
    POSENC_ASSIGN_OR_RETURN(spec,
                            learned_.Choose(client, table, context.grid, [&] {
                              return seq_len_ ? *seq_len_ : context.seq_len();
                            }));
  } else if (source == kModel) {
    POSENC_ASSIGN_OR_RETURN(const OpenedModel model,
                            opened_ ? *opened_ : model_.Open());
    POSENC_ASSIGN_OR_RETURN(chosen.model,
                            model.Resolve(client, context.describes));
    spec = chosen.model->spec();
  } else {
    POSENC_ASSIGN_OR_RETURN(spec, ReadSpec(json_));
  }
  return chosen;
}

absl::Status SpecFlags::ApplyOverrides(v1::EncodingSpec& spec) const {
  if (first_head_ || head_count_) {
    if (!spec.has_alibi()) {
      return InvalidArgument(
          "--first-head and --head-count apply only to ALiBi");
    }
    if (first_head_) spec.mutable_alibi()->set_first_head(*first_head_);
    if (head_count_) spec.mutable_alibi()->set_head_count(*head_count_);
  }
  if (sinusoidal_.has_amplitude()) {
    const double amplitude = sinusoidal_.amplitude();
    if (spec.has_rotary()) {
      spec.mutable_rotary()->set_amplitude(amplitude);
    } else if (spec.has_grid()) {
      spec.mutable_grid()->set_amplitude(amplitude);
    } else if (spec.has_sinusoidal()) {
      spec.mutable_sinusoidal()->set_amplitude(amplitude);
    } else {
      return InvalidArgument("--amplitude applies only to sinusoids and RoPE");
    }
  }
  if (compatibility_ && spec.has_rotary()) {
    spec.mutable_rotary()->set_compatibility(*compatibility_);
  } else if (compatibility_ && spec.has_alibi()) {
    spec.mutable_alibi()->set_compatibility(*compatibility_);
  } else if (compatibility_.value_or(v1::COMPATIBILITY_EXACT) !=
             v1::COMPATIBILITY_EXACT) {
    return InvalidArgument("--compatibility applies only to RoPE and ALiBi");
  }
  if (frequencies_.given() && sinusoidal_.has_base()) {
    return InvalidArgument("--frequencies replaces --base; keep one");
  }
  if (frequencies_.given() && !spec.has_rotary()) {
    return InvalidArgument("--frequencies applies only to RoPE");
  }
  return absl::OkStatus();
}

absl::StatusOr<Client> SpecFlags::OpenClient(Connection& connection,
                                             bool with_tokens) {
  POSENC_ASSIGN_OR_RETURN(Client client, connection.Open());
  // Choose() refuses such a flag, and no download should come before that.
  const bool has_wrong_flag = std::any_of(
      given_.begin(), given_.end(),
      [](const GivenFlag& given) { return (given.sources & kModel) == 0; });
  if (model_.name.empty() || has_wrong_flag) return client;
  POSENC_ASSIGN_OR_RETURN(opened_, model_.Open());
  const absl::Status status =
      opened_->Resolve(client, /*describe=*/false).status();
  if (absl::IsUnavailable(status)) return status;
  if (!absl::IsFailedPrecondition(status)) return client;
  const auto described = opened_->Resolve(client, /*describe=*/true);
  if (!described.ok() || described->kind() != v1::ENCODING_KIND_LEARNED) {
    return status;
  }
  POSENC_ASSIGN_OR_RETURN(
      weights_, ModelWeights::Open(*opened_, *described, with_tokens));
  return weights_->OpenClient();
}

absl::StatusOr<ChosenSpec> SpecFlags::Choose(const Client& client,
                                             const SpecContext& context) const {
  POSENC_ASSIGN_OR_RETURN(const Source source, FindSource(context));
  POSENC_ASSIGN_OR_RETURN(ChosenSpec chosen, Read(source, client, context));
  POSENC_RETURN_IF_ERROR(ApplyOverrides(chosen.spec));
  if (chosen.spec.has_grid()) {
    POSENC_RETURN_IF_ERROR(SetGridShape(context, chosen));
  }
  if (chosen.spec.has_rotary()) {
    POSENC_RETURN_IF_ERROR(ApplySeqLen(context, chosen));
    POSENC_RETURN_IF_ERROR(ApplyFrequencies(client, chosen.spec));
  }
  return chosen;
}

absl::Status SpecFlags::ApplySeqLen(const SpecContext& context,
                                    ChosenSpec& chosen) const {
  v1::RotarySpec& rope = *chosen.spec.mutable_rotary();
  if (!TakesSeqLen(rope)) return absl::OkStatus();
  if (seq_len_.has_value()) {
    SetSeqLen(rope, *seq_len_);
  } else if (!HasSeqLen(rope)) {
    POSENC_ASSIGN_OR_RETURN(const int64_t seq_len, context.seq_len());
    SetSeqLen(rope, seq_len);
    chosen.assumed_seq_len = true;
  }
  return absl::OkStatus();
}

absl::Status SpecFlags::ApplyFrequencies(const Client& client,
                                         v1::EncodingSpec& spec) const {
  if (!frequencies_.given()) return absl::OkStatus();
  v1::RotarySpec& rope = *spec.mutable_rotary();
  // The frequencies replace the scaling, but its amplitude (attention factor)
  // is kept.
  if (rope.scaling_case() != v1::RotarySpec::SCALING_NOT_SET &&
      !rope.has_frequencies() && !rope.has_amplitude()) {
    POSENC_ASSIGN_OR_RETURN(const v1::DescribeResponse scaled,
                            client.Describe(spec));
    const double amplitude = scaled.encoding().waves().amplitude();
    if (amplitude != 1) rope.set_amplitude(amplitude);
  }
  return frequencies_.ReadInto(*rope.mutable_frequencies()->mutable_values());
}

}  // namespace posenc::cli
