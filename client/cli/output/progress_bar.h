#ifndef POSENC_CLIENT_CLI_OUTPUT_PROGRESS_BAR_H_
#define POSENC_CLIENT_CLI_OUTPUT_PROGRESS_BAR_H_

#include <cstdint>

#include "absl/time/time.h"

namespace posenc::cli {

// A bar on standard error. It shows only on a terminal, and only if the work
// takes long enough to notice.
class ProgressBar {
 public:
  explicit ProgressBar(int64_t total_bytes);
  ProgressBar(const ProgressBar&) = delete;
  ProgressBar& operator=(const ProgressBar&) = delete;

  // Erases the bar.
  ~ProgressBar();

  void Advance(int64_t bytes);

 private:
  const int64_t total_;
  const absl::Time start_;
  absl::Time next_draw_;
  int64_t done_ = 0;
  bool drawn_ = false;
};

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_OUTPUT_PROGRESS_BAR_H_
