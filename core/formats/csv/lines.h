// Text as lines and cells, whichever program saved it.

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

namespace posenc {

// Over twice what the widest row takes at numpy.savetxt's 19 digits.
inline constexpr int64_t kMaxCsvLineBytes = 4 * kMiB;

// Whether a file that begins with `start` is text: UTF-16 with a byte-order
// mark, or any encoding that extends ASCII.
bool IsText(absl::string_view start);

// Reads the lines of such a file, which may end in LF, CRLF or CR.
class LineReader {
 public:
  // `file` has `size` bytes, and must outlive this.
  LineReader(const File& file, int64_t size) : file_(file), size_(size) {}

  // The next line without its end, valid until the next call, or none after the
  // last. UTF-16 comes as UTF-8. Errors name the file.
  absl::StatusOr<std::optional<absl::string_view>> Next();

  // That of the last line, counted from 1 as an editor does.
  int64_t number() const { return number_; }

 private:
  absl::Status Fill();

  const File& file_;
  int64_t size_;
  int64_t offset_ = 0;
  std::string byte_order_mark_;
  std::string buffer_;
  size_t consumed_ = 0;  // Of `buffer_`.
  bool after_cr_ = false;
  int64_t number_ = 0;
};

// Whether the line has nothing but spaces, separators and quotes.
bool IsBlankLine(absl::string_view line);

// What follows the # of a comment, or none if the line is not one.
std::optional<absl::string_view> CommentOf(absl::string_view line);

// Replaces `cells` by those of `line`, without the spaces and quotes around
// them. The separator ' ' stands for any run of spaces and tabs.
void SplitCells(absl::string_view line, char separator,
                std::vector<absl::string_view>& cells);

// The number of cells up to the last that is not empty.
int64_t FilledWidth(const std::vector<absl::string_view>& cells);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_LINES_H_
