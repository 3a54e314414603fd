#include "client/cli/output/flag_names.h"

#include <algorithm>
#include <optional>
#include <utility>
#include <vector>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "core/base/text.h"

namespace posenc::cli {
namespace {

// What to call a field that is not named after its flag. Most fields need no
// entry: `target.if_latest` becomes --if-latest by its last name alone.
struct FieldNames {
  // Without subscripts. "*" matches any one name.
  absl::string_view path;

  // The first name whose flags and files were all given is used. In a name,
  // {--start} becomes "--start 5", {FILE} the file's name in quotes, and [] the
  // subscript of the path.
  std::vector<absl::string_view> names;
};

const std::vector<FieldNames>& FieldNameTable() {
  static const auto* const table = [] {
    const std::vector<absl::string_view> range = {
        "{--start} with {--length}",
        "{--length}",
        "{--start} with the tokens of {IN}",
        "{--start} with the rows of {FILE}",
        "--positions",
        "{--grid}",
        "{IN}",
        "{FILE}"};
    const std::vector<absl::string_view> list = {
        "--positions[]", "a position from {--starts}",
        "a position from {--start}", "a cell of {--grid}"};
    const std::vector<absl::string_view> width = {"--dim", "the width of {IN}",
                                                  "the width of {FILE}"};
    return new std::vector<FieldNames>{
        // The encoding.
        {"spec", {"the encoding"}},
        {"spec.*", {"the encoding"}},
        {"spec.sinusoidal.dim", width},
        {"spec.rotary.head_dim", width},
        {"spec.rotary.rotary_dim",
         {"--rotary-dim", "--dim", "the width of {IN}", "the width of {FILE}"}},
        {"spec.rotary.frequencies.values", {"--frequencies[]"}},
        {"spec.grid.merge_size", {"--merge"}},
        {"spec.grid.axes", {"the grid's axes"}},
        {"spec.grid.axes.dim", {"each axis's part of {--dim}"}},
        {"spec.grid.axes.length", {"a length in --grid"}},
        {"spec.learned.resampling.shape",
         {"--grid", "--seq-len", "the interpolated length"}},

        // Positions.
        {"positions", range},
        {"positions.range", range},
        {"positions.*", list},
        {"shared_positions", range},
        {"shared_positions.range", range},
        {"shared_positions.*", list},
        {"from_positions", {"--from-positions[]"}},
        {"token_positions", {"--positions[]"}},
        {"sequence_starts", {"--starts[]"}},

        // Input files.
        {"input", {"{IN}", "{FILE}"}},
        {"input.shape", {"the shape of {IN}", "the shape of {FILE}"}},
        {"input.dtype", {"the dtype of {IN}", "the dtype of {FILE}"}},
        {"tensor", {"{FILE}"}},
        {"tokens", {"--tokens[]", "--text[]"}},
        {"tokens.shape", {"the shape of --tokens", "the shape of --text"}},
        {"mask.shape", {"the shape of --mask"}},
        {"token_types.shape", {"the shape of --token-types"}},

        // posenc positions.
        {"segments.lengths", {"--segments[]"}},
        {"noise.max_offset", {"--random-offset"}},
        {"shard.rank", {"the rank in --shard"}},
        {"shard.count", {"the count in --shard"}},
        {"spans.text_tokens", {"the length of --spans[]"}},
        {"spans.visual.merge_size", {"--merge"}},
        {"spans.visual.frames", {"the number of frames in --spans[]"}},
        {"spans.visual.height", {"the height of --spans[]"}},
        {"spans.visual.width", {"the width of --spans[]"}},
        {"spans.visual.seconds_per_frame", {"the time after @ in --spans[]"}},

        // posenc plot.
        {"words", {"--words"}},
        {"width", {"the width in --size"}},
        {"height", {"the height in --size"}},

        // posenc store.
        {"name", {"the table name"}},
        {"spec.learned.name", {"the table name"}},
        {"rows", {"{--length}", "{--grid}"}},
        {"resampling.shape", {"--length", "--grid"}},
    };
  }();
  return *table;
}

// The flag that chooses among the values of an enum, by the values' prefix.
constexpr std::pair<absl::string_view, absl::string_view> kEnumFlags[] = {
    {"COMPATIBILITY_", "--compatibility"},
    {"ENCODE_MODE_", "--mode"},
    {"PAST_END_", "--past-end"},
    {"PLOT_KIND_", "--kind"},
};

std::string WithDashes(absl::string_view name) {
  return absl::StrReplaceAll(absl::AsciiStrToLower(name), {{"_", "-"}});
}

// A word of a message, read as a field path: "spans[2].visual.height".
struct FieldPath {
  explicit FieldPath(absl::string_view word) {
    for (const absl::string_view part : absl::StrSplit(word, '.')) {
      const size_t bracket = std::min(part.find('['), part.size());
      names.push_back(part.substr(0, bracket));
      if (bracket < part.size()) subscript = part.substr(bracket);
    }
  }

  bool Matches(absl::string_view pattern) const {
    const std::vector<absl::string_view> wanted = absl::StrSplit(pattern, '.');
    return std::equal(wanted.begin(), wanted.end(), names.begin(), names.end(),
                      [](absl::string_view a, absl::string_view b) {
                        return a == "*" || a == b;
                      });
  }

  std::vector<absl::string_view> names;
  absl::string_view subscript;
};

// Splits off the start of `text`: a word or a field path, a quoted string, a
// list in brackets, or else one character.
absl::string_view TakeWord(absl::string_view& text) {
  const auto is_name = [&](size_t i) {
    return i < text.size() &&
           (absl::ascii_isalnum(text[i]) || absl::StrContains("_-'@", text[i]));
  };
  size_t end = 0;
  if (text.front() == '"') {
    end = std::min(text.find('"', 1), text.size()) + 1;
  } else {
    while (end < text.size()) {
      if (text[end] == '[') {
        end = std::min(text.find(']', end), text.size());
      } else if (!is_name(end) && !(text[end] == '.' && is_name(end + 1))) {
        break;
      }
      ++end;
    }
  }
  const absl::string_view word = text.substr(0, std::max<size_t>(end, 1));
  text.remove_prefix(word.size());
  return word;
}

class ErrorTranslator {
 public:
  explicit ErrorTranslator(const Arguments& arguments)
      : arguments_(arguments) {}

  std::string Translate(absl::string_view message) const {
    absl::string_view rest = message;
    const std::optional<std::string> subject = NameOfField(TakeWord(rest));
    if (!subject.has_value()) return absl::StrCat(message);

    std::string text = *subject;
    while (!rest.empty()) {
      const absl::string_view word = TakeWord(rest);
      std::optional<std::string> name = NameOfEnumValue(word, *subject);
      // Inside a sentence, a word such as "scale" is only a word.
      if (!name && absl::ascii_islower(word.front()) &&
          word.find_first_of("_.") != word.npos) {
        name = NameOfField(word);
      }
      absl::StrAppend(&text, name ? *name : word);
    }
    return text;
  }

 private:
  // Null unless the user gave this flag or argument.
  const std::string* ValueOf(absl::string_view argument) const {
    const auto found = arguments_.find(absl::StrCat(argument));
    return found != arguments_.end() && found->second ? &*found->second
                                                      : nullptr;
  }

  std::optional<std::string> NameOfField(absl::string_view word) const {
    const FieldPath path(word);
    // Flags can override some fields of such a spec. The others keep their
    // paths.
    const bool spec_is_loaded =
        path.names.size() > 1 && path.names.front() == "spec" &&
        (ValueOf("--spec") != nullptr || ValueOf("--model") != nullptr);
    for (const FieldNames& field : FieldNameTable()) {
      if (!path.Matches(field.path)) continue;
      for (const absl::string_view name : field.names) {
        if (spec_is_loaded && !absl::StrContains(name, "--")) continue;
        if (auto filled = FillIn(name, path.subscript)) return filled;
      }
      return std::nullopt;
    }
    const std::string flag = "--" + WithDashes(path.names.back());
    if (spec_is_loaded ? ValueOf(flag) == nullptr
                       : !arguments_.contains(flag)) {
      return std::nullopt;
    }
    return absl::StrCat(flag, path.subscript);
  }

  // Returns nothing if `name` mentions a flag or a file that was not given.
  std::optional<std::string> FillIn(absl::string_view name,
                                    absl::string_view subscript) const {
    std::vector<std::string> words;
    for (absl::string_view word : absl::StrSplit(name, ' ')) {
      const bool shows_value =
          absl::ConsumePrefix(&word, "{") && absl::ConsumeSuffix(&word, "}");
      const bool shows_subscript = absl::ConsumeSuffix(&word, "[]");
      const bool is_flag = absl::StartsWith(word, "--");
      const std::string* const value = ValueOf(word);
      if ((is_flag || shows_value) && value == nullptr) return std::nullopt;
      if (!shows_value) {
        words.push_back(absl::StrCat(word, shows_subscript ? subscript : ""));
      } else {
        words.push_back(is_flag ? absl::StrCat(word, " ", *value)
                                : Quote(*value));
      }
    }
    return absl::StrJoin(words, " ");
  }

  // "--kind heatmap", or just "heatmap" in a message about --kind.
  static std::optional<std::string> NameOfEnumValue(absl::string_view word,
                                                    absl::string_view subject) {
    for (const auto& [prefix, flag] : kEnumFlags) {
      if (!absl::ConsumePrefix(&word, prefix)) continue;
      return flag == subject ? WithDashes(word)
                             : absl::StrCat(flag, " ", WithDashes(word));
    }
    return std::nullopt;
  }

  const Arguments& arguments_;
};

}  // namespace

std::string NameFlagsInError(const absl::Status& error,
                             const Arguments& arguments) {
  const bool is_about_request =
      absl::IsInvalidArgument(error) || absl::IsOutOfRange(error) ||
      absl::IsAborted(error) || absl::IsAlreadyExists(error);
  if (!is_about_request || error.message().empty()) {
    return absl::StrCat(error.message());
  }
  return ErrorTranslator(arguments).Translate(error.message());
}

}  // namespace posenc::cli
