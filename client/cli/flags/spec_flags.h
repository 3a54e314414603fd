#ifndef POSENC_CLIENT_CLI_FLAGS_SPEC_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_SPEC_FLAGS_H_

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/connection.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/list_flag.h"
#include "client/cli/flags/model_flags.h"
#include "client/cli/flags/model_weights.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// Defaults that a command takes from its other flags and its input.
struct SpecContext {
  std::optional<int> width;                 // For a missing --dim.
  std::vector<int64_t> grid;                // From --grid.
  int32_t merge_size = 0;                   // From --merge.
  SeqLenFinder seq_len = [] { return 1; };  // For a missing --seq-len.

  // For `posenc describe`: without --grid, assume one cell instead of failing,
  // and describe a model that has no spec.
  bool describes = false;

  // If it has a name: the stored table to use when no flag chooses otherwise.
  VersionName default_table;
};

struct ChosenSpec {
  v1::EncodingSpec spec;
  std::optional<v1::ResolveModelResponse> model;  // With --model.

  // Whether the spec needed --seq-len or --grid, and got a default instead.
  bool assumed_seq_len = false;
  bool assumed_grid = false;
};

// The flags that choose an encoding. A flag that does not apply to the chosen
// encoding is an error, because ignoring it would silently give a wrong table.
class SpecFlags {
 public:
  void AddTo(Command& command);

  bool any_given() const {
    return !given_.empty() || rotary_ || alibi_ || t5_ || learned_.any_given();
  }

  // For `posenc store create`, which may need no encoding: whether no flag but
  // --dim and --class-rows was given, and the values of those two.
  bool gives_only_size() const;
  std::optional<int32_t> dim() const { return dim_; }
  int32_t class_rows() const { return class_rows_; }

  const ModelFlags& model() const { return model_; }
  bool gives_only_model() const;

  // Opens `connection`, unless --model names a model with a learned table. The
  // client then reads that table, and with `with_tokens` the vocabulary, from
  // the model's weights. This must outlive the client.
  absl::StatusOr<Client> OpenClient(Connection& connection,
                                    bool with_tokens = false);
  bool reads_weights() const { return weights_ != nullptr; }

  absl::StatusOr<ChosenSpec> Choose(const Client& client,
                                    const SpecContext& context) const;

 private:
  // Where a spec comes from. Each flag has a bit mask of those that it applies
  // to.
  enum Source {
    kSinusoidal = 1,
    kGrid = 2,
    kRotary = 4,
    kAlibi = 8,
    kT5 = 16,
    kModel = 32,
    kJson = 64,
    kLearned = 128,
  };

  struct GivenFlag {
    std::string flag;
    int sources;
  };

  absl::StatusOr<Source> FindSource(const SpecContext& context) const;
  absl::StatusOr<ChosenSpec> Read(Source source, const Client& client,
                                  const SpecContext& context) const;
  absl::StatusOr<v1::GridSpec> GridWithEqualAxes(int dim, int axes) const;
  absl::Status ApplyOverrides(v1::EncodingSpec& spec) const;
  absl::Status ApplySeqLen(const SpecContext& context,
                           ChosenSpec& chosen) const;
  absl::Status ApplyFrequencies(const Client& client,
                                v1::EncodingSpec& spec) const;

  std::vector<GivenFlag> given_;
  bool rotary_ = false;
  bool alibi_ = false;
  bool t5_ = false;
  ModelFlags model_;
  std::optional<OpenedModel> opened_;  // Set by OpenClient().
  std::unique_ptr<ModelWeights> weights_;
  std::string json_;
  LearnedFlags learned_;

  // Flags that match a field of these messages are stored directly in it.
  v1::SinusoidalSpec sinusoidal_;
  v1::RotarySpec rotary_spec_;
  std::optional<int32_t> dim_;
  std::optional<int32_t> heads_;
  std::string axis_order_;
  int32_t class_rows_ = 0;

  // These change a spec from any source.
  std::optional<int64_t> seq_len_;
  std::optional<v1::Compatibility> compatibility_;
  ListFlag frequencies_;
  std::optional<int32_t> first_head_;
  std::optional<int32_t> head_count_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_SPEC_FLAGS_H_
