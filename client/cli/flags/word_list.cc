#include "client/cli/flags/word_list.h"

#include <algorithm>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/file.h"
#include "core/formats/io/text_decoder.h"

namespace posenc::cli {
namespace {

constexpr int64_t kMaxWordsBytes = 64 * kMiB;

// Calls visit(id, word) for each line. An empty line has its id too, since real
// vocabularies have tokens that are only white space.
template <typename Visit>
void ForEachLine(absl::string_view lines, const Visit& visit) {
  const char line_end = absl::StrContains(lines, '\n') ? '\n' : '\r';
  int64_t id = 0;
  for (const absl::string_view line : absl::StrSplit(lines, line_end)) {
    visit(id++, absl::StripAsciiWhitespace(line));
  }
}

absl::Status UnknownWordError(absl::string_view word, absl::string_view lines) {
  if (lines.empty() || lines.front() == '{') {
    return InvalidArgument(lines.empty() ? "it is empty" : "it looks like JSON",
                           ", and no line is ", Quote(word),
                           "; write one word a line, in the order of the ids");
  }
  std::string advice =
      "--text is only split on spaces, so add the word, or give "
      "a tokenizer's ids with --tokens";
  ForEachLine(lines, [&](int64_t id, absl::string_view line) {
    if (!absl::EqualsIgnoreCase(line, word)) return;
    advice =
        absl::StrCat("case matters, and line ", id + 1, " has ", Quote(line));
  });
  const bool is_ascii =
      std::all_of(word.begin(), word.end(), absl::ascii_isascii);
  return InvalidArgument("no line is ", Quote(word), "; ", advice,
                         is_ascii ? "" : ". The file must be UTF-8 or UTF-16");
}

absl::StatusOr<std::vector<int64_t>> LookUp(absl::string_view text,
                                            absl::string_view bytes) {
  POSENC_ASSIGN_OR_RETURN(const std::string lines, DecodeText(bytes));
  const std::vector<absl::string_view> words =
      absl::StrSplit(text, absl::ByAnyChar(" \t\r\n"), absl::SkipEmpty());
  std::map<absl::string_view, std::vector<int64_t>> ids_of;
  for (const absl::string_view word : words) ids_of[word] = {};
  ForEachLine(lines, [&](int64_t id, absl::string_view line) {
    const auto found = ids_of.find(line);
    if (found != ids_of.end()) found->second.push_back(id);
  });

  std::vector<int64_t> ids;
  for (const absl::string_view word : words) {
    const std::vector<int64_t>& found = ids_of[word];
    if (found.empty()) return UnknownWordError(word, lines);
    if (found.size() > 1) {
      return InvalidArgument(Quote(word), " is on lines ", found[0] + 1,
                             " and ", found[1] + 1, "; change one of them");
    }
    ids.push_back(found[0]);
  }
  return ids;
}

}  // namespace

absl::StatusOr<std::vector<int64_t>> LookUpWords(
    absl::string_view text, const std::string& words_path) {
  const absl::StatusOr<std::string> bytes =
      ReadWholeFile(words_path, kMaxWordsBytes);
  POSENC_RETURN_IF_ERROR(WithPrefix("--words: ", bytes.status()));
  absl::StatusOr<std::vector<int64_t>> ids = LookUp(text, *bytes);
  POSENC_RETURN_IF_ERROR(WithPrefix(Quote(words_path) + ": ", ids.status()));
  return ids;
}

}  // namespace posenc::cli
