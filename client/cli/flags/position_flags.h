#ifndef POSENC_CLIENT_CLI_FLAGS_POSITION_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_POSITION_FLAGS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cli/flags/learned_flags.h"
#include "client/cli/flags/list_flag.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"
#include "core/tensor/token_layout.h"

namespace posenc::cli {

// The flags that say which positions a command is about.
class PositionFlags {
 public:
  // Each adds more than the one before: --grid; then --length, --start and
  // --positions; then --starts.
  void AddGridFlag(Command& command);
  void AddTableFlags(Command& command);
  void AddEncodeFlags(Command& command);

  // The shape from --grid, or nothing.
  const std::vector<int64_t>& grid() const { return grid_; }
  int32_t merge_size() const { return merge_size_; }

  // The largest position + 1, and at least 1. `seq_length` is the default for
  // --length.
  SeqLenFinder SeqLen(int64_t seq_length = 0) const;

  // Fails if --positions has more than `max_size` numbers, the limit for `use`.
  absl::Status CheckListSize(int64_t max_size, absl::string_view use) const {
    return list_.given() ? list_.CheckSize(max_size, use) : absl::OkStatus();
  }

  // The rows of a table of `encoding`.
  absl::StatusOr<v1::Positions> ForTable(
      const v1::EncodingDescription& encoding) const;

  // Sets the placement of embeddings that are encoded with `encoding`.
  absl::Status SetPlacement(const v1::EncodingDescription& encoding,
                            const TokenLayout& layout,
                            EncodeOptions& options) const;

  // The positions of a file to diagnose, or nothing if no flag gives any.
  // `encoding` is null if there is no spec. `layout` is null for a table.
  // `rows` is used only with a fractional --start.
  absl::StatusOr<std::optional<v1::Positions>> ForDiagnosis(
      const v1::EncodingDescription* encoding, const TokenLayout* layout,
      int64_t rows) const;

 private:
  absl::Status CheckNoConflict(const v1::EncodingDescription& encoding) const;
  absl::StatusOr<v1::Positions> FromStart(int64_t length) const;
  absl::StatusOr<v1::Positions> GridCells(int axes) const;
  absl::StatusOr<v1::Positions> FromStarts(const TokenLayout* layout) const;

  // How many coordinates each position in --positions has: 1 if its shape is
  // `leading`, and `axes` if it is [leading..., axes]. Nothing for other
  // shapes.
  std::optional<int> ListAxes(std::vector<int64_t> leading, int axes) const;

  std::optional<int64_t> length_;
  std::optional<int64_t> start_;
  std::optional<double> real_start_;  // Set instead if it is fractional.
  ListFlag starts_;
  std::vector<int64_t> grid_;
  int32_t merge_size_ = 0;
  ListFlag list_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_POSITION_FLAGS_H_
