// The flags that choose a stored table, and say how to interpolate it.

#ifndef POSENC_CLIENT_CLI_FLAGS_LEARNED_FLAGS_H_
#define POSENC_CLIENT_CLI_FLAGS_LEARNED_FLAGS_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "client/cpp/client.h"
#include "core/base/flags/command.h"

namespace posenc::cli {

struct VersionName {
  // Reads "gpt2" or "gpt2@3".
  static absl::StatusOr<VersionName> Parse(const std::string& text);

  std::string name;
  int64_t version = 0;  // The latest.
};

class ResamplingFlags {
 public:
  void AddTo(Command& command);

  bool any_given() const {
    return filter_ != v1::RESAMPLING_FILTER_UNSPECIFIED || align_corners_ ||
           antialias_;
  }

  v1::Resampling To(const std::vector<int64_t>& shape) const;

 private:
  v1::ResamplingFilter filter_ = v1::RESAMPLING_FILTER_UNSPECIFIED;
  bool align_corners_ = false;
  bool antialias_ = false;
};

// Gives the largest position + 1. Call it only if that is needed, since it may
// read through a file of positions.
using SeqLenFinder = std::function<absl::StatusOr<int64_t>()>;

class LearnedFlags {
 public:
  void AddTo(Command& command);

  bool names_table() const { return table_.has_value(); }
  bool any_given() const {
    return names_table() || past_end_ != v1::PAST_END_UNSPECIFIED ||
           resampling_.any_given();
  }

  // The spec of the table that --learned names, or else of `fallback`. It is
  // interpolated to the shape `grid`, or if that is empty, to `seq_len`
  // positions, when --past-end says so.
  absl::StatusOr<v1::EncodingSpec> Choose(const Client& client,
                                          const VersionName& fallback,
                                          const std::vector<int64_t>& grid,
                                          const SeqLenFinder& seq_len) const;

 private:
  std::optional<VersionName> table_;
  v1::PastEnd past_end_ = v1::PAST_END_UNSPECIFIED;
  ResamplingFlags resampling_;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_FLAGS_LEARNED_FLAGS_H_
