#include "client/cli/output/progress_bar.h"

#include <unistd.h>

#include <iostream>
#include <string>

#include "absl/strings/str_format.h"
#include "absl/time/clock.h"
#include "core/base/text.h"

namespace posenc::cli {
namespace {

constexpr absl::Duration kQuietPeriod = absl::Milliseconds(250);
constexpr absl::Duration kRedrawPeriod = absl::Milliseconds(100);
constexpr int kCells = 24;
constexpr absl::string_view kEraseLine = "\r\x1b[K";

}  // namespace

ProgressBar::ProgressBar(int64_t total_bytes)
    : total_(total_bytes),
      start_(absl::Now()),
      next_draw_(isatty(STDERR_FILENO) != 0 ? start_ + kQuietPeriod
                                            : absl::InfiniteFuture()) {}

ProgressBar::~ProgressBar() {
  if (drawn_) std::cerr << kEraseLine;
}

void ProgressBar::Advance(int64_t bytes) {
  done_ += bytes;
  const absl::Time now = absl::Now();
  if (now < next_draw_ || total_ == 0) return;
  next_draw_ = now + kRedrawPeriod;
  drawn_ = true;
  const double fraction = static_cast<double>(done_) / total_;
  const double rate = done_ / absl::ToDoubleSeconds(now - start_);
  std::cerr << absl::StrFormat(
      "%s[%-*s] %3.0f%% of %s, %s/s", kEraseLine, kCells,
      std::string(static_cast<int>(fraction * kCells), '#'), 100 * fraction,
      FormatBytes(total_), FormatBytes(static_cast<int64_t>(rate)));
}

}  // namespace posenc::cli
