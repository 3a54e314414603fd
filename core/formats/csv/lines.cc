#include "core/formats/csv/lines.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

constexpr absl::string_view kUtf8Mark = "\xEF\xBB\xBF";
constexpr absl::string_view kUtf16LittleMark = "\xFF\xFE";
constexpr absl::string_view kUtf16BigMark = "\xFE\xFF";
constexpr absl::string_view kNoBreakSpace = "\xC2\xA0";

absl::string_view ByteOrderMarkOf(absl::string_view start) {
  for (const auto mark : {kUtf8Mark, kUtf16LittleMark, kUtf16BigMark}) {
    if (absl::StartsWith(start, mark)) return mark;
  }
  return "";
}

// Appends `bytes` as UTF-8 if `mark` says that they are UTF-16, and otherwise
// as they are. Surrogates stay apart, which is harmless: no number has any.
void AppendDecoded(absl::string_view bytes, absl::string_view mark,
                   std::string& text) {
  if (mark != kUtf16LittleMark && mark != kUtf16BigMark) {
    text.append(bytes.data(), bytes.size());
    return;
  }
  const size_t high = mark == kUtf16LittleMark ? 1 : 0;
  for (; bytes.size() >= 2; bytes.remove_prefix(2)) {
    const int unit = static_cast<unsigned char>(bytes[high]) << 8 |
                     static_cast<unsigned char>(bytes[1 - high]);
    if (unit < 0x80) {
      text += static_cast<char>(unit);
      continue;
    }
    if (unit >= 0x800) text += static_cast<char>(0xE0 | unit >> 12);
    text += static_cast<char>((unit < 0x800 ? 0xC0 : 0x80) | (unit >> 6 & 63));
    text += static_cast<char>(0x80 | (unit & 63));
  }
}

bool IsSpace(char c) { return c == ' ' || c == '\t'; }

absl::string_view Trim(absl::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) ||
           absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

// Where the cell at the start of `text` ends. Separators within quotes belong
// to it, and a doubled quote just closes and opens them again.
size_t CellEnd(absl::string_view text, char separator) {
  bool may_quote = true;  // Only the start of a cell may.
  bool quoted = false;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (c == '"' && may_quote) {
      quoted = !quoted;
    } else if (!quoted) {
      if (c == separator || (separator == ' ' && c == '\t')) return i;
      may_quote = may_quote && c == ' ';
    }
  }
  return text.size();
}

}  // namespace

bool IsText(absl::string_view start) {
  const absl::string_view mark = ByteOrderMarkOf(start);
  std::string text;
  AppendDecoded(start.substr(mark.size()), mark, text);
  return std::none_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c) && c != '\x1A';
  });
}

absl::StatusOr<std::optional<absl::string_view>> LineReader::Next() {
  for (size_t length = 0;;) {
    if (after_cr_ && consumed_ < buffer_.size()) {
      if (buffer_[consumed_] == '\n') ++consumed_;
      after_cr_ = false;
    }
    const auto rest = absl::string_view{buffer_}.substr(consumed_);
    length = std::find_if(rest.begin() + length, rest.end(),
                          [](char c) { return c == '\n' || c == '\r'; }) -
             rest.begin();
    if (length > kMaxCsvLineBytes) {
      return InvalidArgument(
          file_.name(), ": line ", number_ + 1, " is longer than the limit of ",
          FormatBytes(kMaxCsvLineBytes), "; save the values as .npy");
    }
    if (length < rest.size() || offset_ == size_) {
      if (rest.empty()) return std::nullopt;
      after_cr_ = length < rest.size() && rest[length] == '\r';
      consumed_ += std::min(length + 1, rest.size());
      ++number_;
      // Joining files leaves a mark on later lines, and DOS's `copy` a Ctrl-Z.
      return absl::StripSuffix(
          absl::StripPrefix(rest.substr(0, length), kUtf8Mark), "\x1A");
    }
    POSENC_RETURN_IF_ERROR(Fill());
  }
}

absl::Status LineReader::Fill() {
  constexpr int64_t kBlockBytes = 64 * kKiB;  // Even, for UTF-16.
  std::string block(std::min(kBlockBytes, size_ - offset_), '\0');
  POSENC_RETURN_IF_ERROR(file_.ReadAt(offset_, AsMutableBytes(block)));
  if (offset_ == 0) byte_order_mark_ = std::string{ByteOrderMarkOf(block)};
  offset_ += block.size();
  buffer_.erase(0, consumed_);
  consumed_ = 0;
  AppendDecoded(block, byte_order_mark_, buffer_);
  return absl::OkStatus();
}

bool IsBlankLine(absl::string_view line) {
  return Trim(line).find_first_not_of(" \t,;|\"") == absl::string_view::npos;
}

std::optional<absl::string_view> CommentOf(absl::string_view line) {
  line = absl::StripLeadingAsciiWhitespace(line);
  if (!absl::ConsumePrefix(&line, "#")) return std::nullopt;
  // A spreadsheet's error value, such as #N/A, #NUM! or #WERT!, is a cell.
  const absl::string_view word = line.substr(0, line.find_first_of(" \t,;|"));
  const bool is_error_value =
      word == "N/A" || word == "NV" ||
      (word.size() > 1 && absl::ascii_isupper(word.front()) &&
       (word.back() == '!' || word.back() == '?'));
  if (is_error_value) return std::nullopt;
  return line;
}

void SplitCells(absl::string_view line, char separator,
                std::vector<absl::string_view>& cells) {
  cells.clear();
  while (true) {
    if (separator == ' ') {
      while (!line.empty() && IsSpace(line.front())) line.remove_prefix(1);
      if (line.empty()) return;
    }
    const size_t end = CellEnd(line, separator);
    absl::string_view cell = Trim(line.substr(0, end));
    if (cell.size() >= 2 && cell.front() == '"' && cell.back() == '"') {
      cell = Trim(cell.substr(1, cell.size() - 2));
    }
    cells.push_back(cell);
    if (end == line.size()) return;
    line.remove_prefix(end + 1);
  }
}

int64_t FilledWidth(const std::vector<absl::string_view>& cells) {
  int64_t width = std::ssize(cells);
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace posenc
