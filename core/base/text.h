// Numbers and users' text, as messages show them.

#ifndef POSENC_CORE_BASE_TEXT_H_
#define POSENC_CORE_BASE_TEXT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace posenc {

// The shortest text that reads back as `value`: "0.1", "10000", "1e+30", "nan".
std::string FormatReal(double value);

// A size in binary units, to about three digits: "512 B", "1.5 MiB", "64 GiB".
std::string FormatBytes(int64_t bytes);

// Reads a size such as "1GiB", "1.5 GB", "256Mi" or "4096". K, M, G and T are
// powers of 1000, and of 1024 with an "i" after them.
absl::StatusOr<int64_t> ParseBytes(absl::string_view text);

// Ascending numbers, with runs shortened: "0-2, 4-6, 8".
std::string FormatNumbers(absl::Span<const int> numbers);

// Escapes control characters, so that `text` cannot forge a log line or drive
// a terminal.
std::string Printable(absl::string_view text);

// Printable(text) in double quotes, cut short if it is very long.
std::string Quote(absl::string_view text);

}  // namespace posenc

#endif  // POSENC_CORE_BASE_TEXT_H_
