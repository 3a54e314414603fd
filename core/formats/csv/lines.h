// Splits a CSV file into lines, and a line into cells.

#ifndef POSENC_CORE_FORMATS_CSV_LINES_H_
#define POSENC_CORE_FORMATS_CSV_LINES_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/base/limits.h"
#include "core/formats/io/file.h"
#include "core/formats/io/text_decoder.h"

namespace posenc {

// Over twice what the widest row takes at numpy.savetxt's 19 digits.
inline constexpr int64_t kMaxCsvLineBytes = 4 * kMiB;

// Reads the lines of a text file, which may end in LF, CRLF or CR.
class LineReader {
 public:
  // `file` has `size` bytes, and must outlive this.
  LineReader(const File& file, int64_t size) : file_(file), size_(size) {}

  // The next line as UTF-8, without its end, valid until the next call, or none
  // after the last. Errors name the file.
  absl::StatusOr<std::optional<absl::string_view>> Next();

  // The number of the last line that was read, counted from 1.
  int64_t number() const { return number_; }

 private:
  absl::Status Fill();

  const File& file_;
  int64_t size_;
  int64_t offset_ = 0;
  std::optional<TextDecoder> decoder_;
  std::string buffer_;
  size_t consumed_ = 0;  // Of `buffer_`.
  bool after_cr_ = false;
  int64_t number_ = 0;
};

// Whether the line has nothing but spaces, separators and quotes.
bool IsBlankLine(absl::string_view line);

// What follows the # of a comment, or none if the line is not one.
std::optional<absl::string_view> CommentOf(absl::string_view line);

// The cells of `line`, without the spaces and quotes around them. The separator
// ' ' stands for any run of spaces and tabs. The cells point into `line` or
// into `unquoted`, which this overwrites.
std::vector<absl::string_view> SplitCells(absl::string_view line,
                                          char separator,
                                          std::vector<std::string>& unquoted);

// The number of cells up to the last that is not empty.
int64_t FilledWidth(const std::vector<absl::string_view>& cells);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_LINES_H_
