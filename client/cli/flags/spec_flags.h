#ifndef POSENC_CLIENT_CLI_FLAGS_SPEC_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_SPEC_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/list_flag.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

// What a command knows that a spec may need.
struct SpecContext {
  std::optional<int> width;                 // For a missing --dim.
  std::vector<int64_t> grid;                // From --grid.
  SeqLenFinder seq_len = [] { return 1; };  // For a missing --seq-len.

  // For describing: take a missing grid as one cell, and do not refuse it.
  bool assume_grid = false;

  // If it has a name: the stored table to use when no flag chooses otherwise.
  VersionName default_table;
};

struct ChosenSpec {
  v1::EncodingSpec spec;
  std::optional<v1::ResolveModelResponse> model;  // With --model.

  // The spec needed a length or a grid, and got one from the context.
  bool took_seq_len = false;
  bool assumed_grid = false;
};

// The flags that choose an encoding. One that would have no effect on the
// chosen encoding is refused, because a table that ignores it would be silently
// wrong.
class SpecFlags {
 public:
  void AddTo(Command& command);

  bool any_given() const {
    return !given_.empty() || rotary_ || alibi_ || t5_ || learned_.any_given();
  }

  // For a command that also makes tables with no encoding: whether the only
  // flags are the two that give a size, and their values.
  bool gives_only_size() const;
  std::optional<int32_t> dim() const { return dim_; }
  int32_t class_rows() const { return class_rows_; }

  absl::StatusOr<ChosenSpec> Choose(const Client& client,
                                    const SpecContext& context) const;

 private:
  // Where a spec comes from. A flag belongs to a set of these.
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

  struct Given {
    std::string flag;
    int sources;
  };

  absl::StatusOr<Source> FindSource(const SpecContext& context) const;
  absl::StatusOr<ChosenSpec> Read(Source source, const Client& client,
                                  const SpecContext& context) const;
  absl::StatusOr<v1::GridSpec> EvenGrid(int dim, int axes) const;
  absl::Status Adjust(v1::EncodingSpec& spec) const;

  std::vector<Given> given_;
  bool rotary_ = false;
  bool alibi_ = false;
  bool t5_ = false;
  std::string model_;
  std::string json_;
  LearnedFlags learned_;

  // The flags that are fields of these go straight into them.
  v1::SinusoidalSpec sinusoidal_;
  v1::RotarySpec rotary_spec_;
  std::optional<int32_t> dim_;
  std::optional<int32_t> heads_;
  std::string axis_order_;
  int32_t class_rows_ = 0;
  std::string layer_type_;

  // These change a spec from any source.
  std::optional<int64_t> seq_len_;
  std::optional<v1::Compatibility> compatibility_;
  ListFlag frequencies_;
  std::optional<int32_t> first_head_;
  std::optional<int32_t> head_count_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_SPEC_FLAGS_H_
