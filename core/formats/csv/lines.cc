#include "core/formats/csv/lines.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "boost/tokenizer.hpp"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {
namespace {

constexpr absl::string_view kNoBreakSpace = "\xC2\xA0";

absl::string_view Trim(absl::string_view text) {
  do {
    text = absl::StripAsciiWhitespace(text);
  } while (absl::ConsumePrefix(&text, kNoBreakSpace) ||
           absl::ConsumeSuffix(&text, kNoBreakSpace));
  return text;
}

}  // namespace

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
      // Joined files have a byte-order mark on later lines too, and DOS's
      // `copy` adds a Ctrl-Z.
      return absl::StripSuffix(
          absl::StripPrefix(rest.substr(0, length), kUtf8ByteOrderMark),
          "\x1A");
    }
    POSENC_RETURN_IF_ERROR(Fill());
  }
}

absl::Status LineReader::Fill() {
  constexpr int64_t kBlockBytes = 64 * kKiB;
  std::string block(std::min(kBlockBytes, size_ - offset_), '\0');
  POSENC_RETURN_IF_ERROR(file_.ReadAt(offset_, AsMutableBytes(block)));
  if (!decoder_) decoder_.emplace(block);
  buffer_.erase(0, consumed_);
  consumed_ = 0;
  // A character that the block cuts off is read again with the next block.
  const size_t used = decoder_->Append(block, buffer_);
  if (used == 0) {
    return WithPrefix(file_.name() + ": ", decoder_->InvalidAt(offset_));
  }
  offset_ += used;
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

std::vector<absl::string_view> SplitCells(absl::string_view line,
                                          char separator,
                                          std::vector<std::string>& unquoted) {
  std::vector<absl::string_view> cells;
  // Boost copies each cell, so it gets only lines with quoted cells. A quote
  // with no partner is part of a label, such as 5".
  const int64_t quotes = std::count(line.begin(), line.end(), '"');
  if (quotes > 0 && quotes % 2 == 0) {
    using Syntax = boost::escaped_list_separator<char>;
    const Syntax syntax(/*e=*/"",
                        separator == ' ' ? " \t" : std::string{separator},
                        /*q=*/"\"");
    const boost::tokenizer<Syntax, absl::string_view::const_iterator> tokens(
        line, syntax);
    unquoted.clear();
    for (const std::string& token : tokens) unquoted.push_back(token);
    cells.assign(unquoted.begin(), unquoted.end());
  } else if (separator == ' ' && absl::StrContains(line, '\t')) {
    cells = absl::StrSplit(line, absl::ByAnyChar(" \t"));
  } else {
    cells = absl::StrSplit(line, separator);
  }
  if (separator == ' ') std::erase(cells, "");
  std::transform(cells.begin(), cells.end(), cells.begin(), Trim);
  return cells;
}

int64_t FilledWidth(const std::vector<absl::string_view>& cells) {
  int64_t width = std::ssize(cells);
  while (width > 0 && cells[width - 1].empty()) --width;
  return width;
}

}  // namespace posenc
