#include "core/formats/csv/layout.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/csv/lines.h"
#include "core/formats/csv/number.h"

namespace posenc {
namespace {

struct SampleLine {
  int64_t number = 0;
  std::string text;  // Of a comment, what follows its #.
  bool is_comment = false;
};

// The first lines that are not blank, with only the last of a run of comments.
struct Sample {
  std::vector<SampleLine> lines;
  std::optional<char> separator;  // From Excel's line "sep=;".
};

std::optional<char> DeclaredSeparator(absl::string_view line) {
  absl::ConsumePrefix(&line, "\"");
  if (!absl::StartsWithIgnoreCase(line, "sep=") || line.size() < 5 ||
      !IsBlankLine(line.substr(5))) {
    return std::nullopt;
  }
  return line[4];
}

absl::StatusOr<Sample> ReadSample(const InputFile& input) {
  constexpr size_t kMaxLines = 128;
  constexpr size_t kEnoughLines = 6;
  constexpr size_t kEnoughBytes = 256 * kKiB;
  Sample sample;
  std::vector<SampleLine>& lines = sample.lines;
  LineReader reader(*input.file, input.size);
  for (size_t bytes = 0;
       lines.size() < (bytes < kEnoughBytes ? kMaxLines : kEnoughLines);) {
    POSENC_ASSIGN_OR_RETURN(const auto line, reader.Next());
    if (!line) break;
    if (IsBlankLine(*line)) continue;
    if (lines.empty() && !sample.separator) {
      sample.separator = DeclaredSeparator(*line);
      if (sample.separator) continue;
    }
    const std::optional<absl::string_view> comment = CommentOf(*line);
    if (comment && !lines.empty() && lines.back().is_comment) {
      bytes -= lines.back().text.size();
      lines.pop_back();
    }
    lines.push_back({reader.number(), std::string{comment.value_or(*line)},
                     comment.has_value()});
    bytes += lines.back().text.size();
  }
  return sample;
}

bool IsWhole(const PrintedNumber& number) {
  return std::isfinite(number.value) &&
         number.value == std::trunc(number.value);
}

// A line of the sample, split into cells.
struct Row {
  Row(const SampleLine& source, char separator)
      : line(source.number), is_comment(source.is_comment) {
    cells = SplitCells(source.text, separator, unquoted);
    cell_count = std::ssize(cells);
    cells.resize(FilledWidth(cells));
    for (const absl::string_view cell : cells) {
      const std::optional<PrintedNumber> number = ParseNumber(cell);
      words += !number && !cell.empty();
      if (!number) continue;
      ++numbers;
      reals += !number->is_integer;
      has_whole_real |= number->decimal_mark != 0 && IsWhole(*number);
    }
  }

  Row(Row&&) = default;  // A copy's cells would point into the original.
  Row& operator=(Row&&) = default;

  int64_t width() const { return std::ssize(cells); }
  absl::string_view Cell(int64_t i) const {
    return i < width() ? cells[i] : "";
  }

  int64_t line;
  bool is_comment;
  std::vector<std::string> unquoted;
  std::vector<absl::string_view> cells;  // Up to the last that is filled.
  int64_t cell_count = 0;                // With the empty ones after it.
  int64_t words = 0;
  int64_t numbers = 0;
  int64_t reals = 0;            // Numbers not printed as integers.
  bool has_whole_real = false;  // Like 1.0.
};

using Rows = absl::Span<const Row>;

// Whether the line can only be one number with a decimal comma, like 0,05.
bool IsOneNumberWithComma(const Row& row) {
  return row.width() == 2 && row.numbers == 2 && row.cells[1].size() > 1 &&
         row.cells[1][0] == '0' && absl::ascii_isdigit(row.cells[1][1]);
}

// The separator that finds the most numbers. A tie goes to the least
// ambiguous one.
char ChooseSeparator(const Sample& sample) {
  char best = ',';
  int64_t most = 0;
  for (const char separator : {'\t', ';', ',', '|', ' '}) {
    int64_t count = 0;
    bool is_decimal_mark = false;
    for (const SampleLine& line : sample.lines) {
      if (line.is_comment) continue;
      const Row row(line, separator);
      if (row.numbers >= row.words) count += row.numbers;
      is_decimal_mark |= separator == ',' && IsOneNumberWithComma(row);
    }
    if (count > most && !(is_decimal_mark && 2 * most >= count)) {
      best = separator;
      most = count;
    }
  }
  return best;
}

// The first row of the width that most rows of numbers have, if there are any.
const Row* TypicalRow(Rows rows) {
  std::map<int64_t, int> counts;
  for (const Row& row : rows) {
    if (!row.is_comment && row.numbers >= row.words) ++counts[row.width()];
  }
  const Row* typical = nullptr;
  for (const Row& row : rows) {
    if (row.is_comment || row.numbers < row.words) continue;
    if (typical == nullptr || counts[row.width()] > counts[typical->width()]) {
      typical = &row;
    }
  }
  return typical;
}

// A row of values with a typo in it must be refused, not skipped as a title.
bool HoldsValues(const Row& row, int64_t typical_width) {
  return !row.is_comment && (row.numbers > row.words ||
                             (row.width() == typical_width &&
                              (row.numbers == row.words || row.reals > 0)));
}

// The first of `cells`, if they are whole numbers that go up by one. Its
// `is_integer` is set only if all of them are printed as integers.
std::optional<PrintedNumber> StartOfSequence(
    absl::Span<const absl::string_view> cells) {
  std::optional<PrintedNumber> start;
  for (size_t i = 0; i < cells.size(); ++i) {
    const std::optional<PrintedNumber> number = ParseNumber(cells[i]);
    if (!number || !IsWhole(*number)) return std::nullopt;
    if (i == 0) start = number;
    if (number->value != start->value + i) return std::nullopt;
    start->is_integer = start->is_integer && number->is_integer;
  }
  return start;
}

std::vector<absl::string_view> Column(Rows rows, int64_t index) {
  std::vector<absl::string_view> cells;
  for (const Row& row : rows) cells.push_back(row.Cell(index));
  return cells;
}

bool IsMostlyWords(const std::vector<absl::string_view>& cells) {
  return 2 * std::count_if(cells.begin(), cells.end(),
                           [](absl::string_view cell) {
                             return !cell.empty() && !ParseNumber(cell);
                           }) >
         std::ssize(cells);
}

// Whether most filled cells are labels, such as "cat" or "##ing". Numbers that
// are badly printed, such as "0.5]" or "tensor(0.5)", are not.
bool IsTextColumn(Rows rows, int64_t column) {
  int64_t majority = 0;
  for (const absl::string_view cell : Column(rows, column)) {
    if (cell.empty()) continue;
    const bool is_label =
        !ParseNumber(cell) &&
        (std::none_of(cell.begin(), cell.end(), absl::ascii_isdigit) ||
         (absl::ascii_isalpha(cell.front()) && !absl::StrContains(cell, '(')));
    majority += is_label ? 1 : -1;
  }
  return majority > 0;
}

// Like "input_ids" or "Token id", and unlike "n/a", "None" or "about 5".
bool LooksLikeName(absl::string_view cell) {
  return !cell.empty() && absl::ascii_isalpha(cell.front()) &&
         cell.find_first_of("/(") == absl::string_view::npos &&
         !ParseNumber(cell.substr(cell.rfind(' ') + 1)) &&
         !absl::EqualsIgnoreCase(cell, "none") &&
         !absl::EqualsIgnoreCase(cell, "null");
}

// Whether `cells` are several integers, each larger than the one before.
bool AreRisingIntegers(absl::Span<const absl::string_view> cells) {
  double last = -1;
  for (const absl::string_view cell : cells) {
    const std::optional<PrintedNumber> number = ParseNumber(cell);
    if (!number || !number->is_integer || number->value <= last) return false;
    last = number->value;
  }
  return cells.size() > 1;
}

// Whether most numbers are reals, leaving out `skipped` integers in each row.
bool IsMostlyReals(Rows rows, int64_t skipped = 0) {
  int64_t majority = 0;
  for (const Row& row : rows) {
    majority += 2 * row.reals - (row.numbers - skipped);
  }
  return majority > 0;
}

// Whether `header` names all columns but a first that is clearly an index. R's
// write.table saves such files.
bool LacksIndexName(const Row& header, Rows rows) {
  const Row* const typical = TypicalRow(rows);
  if (header.is_comment || header.width() < 2 || typical == nullptr ||
      header.width() + 1 != typical->width()) {
    return false;
  }
  const std::vector<absl::string_view> first = Column(rows, 0);
  const std::optional<PrintedNumber> start = StartOfSequence(first);
  return IsMostlyWords(first) || (start && start->is_integer &&
                                  (start->value == 0 || start->value == 1));
}

bool NamesEveryColumn(const Row& header, Rows rows) {
  const Row* const typical = TypicalRow(rows);
  return typical != nullptr && header.width() >= typical->width() &&
         header.width() <= typical->cell_count;
}

class LayoutFinder {
 public:
  // `rows` begins with the first that holds values and has no comments, and
  // `above` is the line before it, or null.
  LayoutFinder(const Row* above, Rows rows, const ReadOptions& options)
      : above_(above), rows_(rows), options_(options) {}

  CsvLayout Find() {
    FindHeader();
    const Row* typical = TypicalRow(rows_);
    if (typical == nullptr) typical = &rows_.front();
    const bool by_name = header_ != nullptr && !lacks_index_name_;
    layout_.first_line = rows_.front().line;
    layout_.width = (by_name ? header_ : typical)->width();
    layout_.width_line = (by_name ? header_ : typical)->line;
    layout_.has_header = header_ != nullptr && !header_->is_comment;
    if (layout_.width == 1) NoteIfValueAbove();
    int64_t first = 0;
    while (first + 1 < layout_.width && IsIndex(first)) ++first;
    for (int64_t column = first; column < layout_.width; ++column) {
      if (column > first && HasIndexName(column)) continue;
      if (!SkipsAsText(column)) layout_.value_columns.push_back(column);
    }
    // With no column of numbers, parsing the first one reports the error.
    if (layout_.value_columns.empty()) layout_.value_columns = {first};
    if (!layout_.has_header && typical->cell_count > layout_.width) {
      NoteEmptyColumn(layout_.width);
    }
    return std::move(layout_);
  }

 private:
  void FindHeader() {
    const Row& first = rows_.front();
    if (above_ != nullptr && TakeHeader(*above_)) {
      // A comment may have as many cells as the table by chance.
      const auto start = StartOfSequence(first.cells);
      if (!above_->is_comment || rows_.size() < 2 || !start ||
          !start->is_integer || start->value != 0) {
        return;
      }
      if (!options_.csv_header.has_value()) NoteHeaderGuess(first, false);
      if (options_.csv_header != true) return;
    }
    if (rows_.size() < 2 ||
        !(options_.csv_header.has_value()
              ? *options_.csv_header
              : NumbersAreHeader(first, rows_.subspan(1)))) {
      return;
    }
    rows_.remove_prefix(1);
    TakeHeader(first);
  }

  bool TakeHeader(const Row& row) {
    lacks_index_name_ = LacksIndexName(row, rows_);
    if (lacks_index_name_ || NamesEveryColumn(row, rows_)) header_ = &row;
    return header_ != nullptr;
  }

  // pandas calls its columns 0, 1, 2 and so on.
  bool NumbersAreHeader(const Row& first, Rows rest) {
    std::vector<absl::string_view> names;
    int64_t numbers = 0;
    for (int64_t column = 0; column < first.width(); ++column) {
      if (column > 0 && IsTextColumn(rest, column)) continue;
      names.push_back(first.cells[column]);
      numbers += ParseNumber(names.back()).has_value();
    }
    const auto counted = absl::MakeConstSpan(names).last(numbers);
    const auto start = StartOfSequence(counted);
    if (!start) {
      // Some of pandas' columns, such as every second one.
      if (AreRisingIntegers(counted) && IsMostlyReals(rest)) {
        NoteHeaderGuess(first, false);
      }
      return false;
    }
    if (first.Cell(0).empty() && !rest.front().Cell(0).empty()) {
      return NamesEveryColumn(first, rest);  // A blank above the index.
    }
    if (!start->is_integer) return false;
    if (numbers < std::ssize(names)) {  // The index has a name.
      const bool is_header = NamesEveryColumn(first, rest) &&
                             (start->value == 0 || IsMostlyReals(rest));
      // Above other labels, the name may be a label itself.
      if (is_header && IsMostlyWords(Column(rest, 0))) {
        NoteHeaderGuess(first, true);
      }
      return is_header;
    }
    if (start->value != 0 && (start->value != 1 || numbers < 4)) {
      if (numbers > 1 && (start->value == 1 || IsMostlyReals(rest))) {
        NoteHeaderGuess(first, false);
      }
      return false;
    }
    if (LacksIndexName(first, rest)) return true;
    if (!NamesEveryColumn(first, rest)) return false;

    // A program that prints 1.0 would not print a row of values as 0,1. Also,
    // 0,1 is the first row of a sinusoidal table of width 2, but never its
    // second row as well.
    const bool is_header =
        std::any_of(rest.begin(), rest.end(),
                    [](const Row& row) { return row.has_whole_real; }) ||
        (IsMostlyReals(rest) &&
         (numbers > 2 || first.cells == rest.front().cells));
    NoteHeaderGuess(first, is_header);
    return is_header;
  }

  void NoteHeaderGuess(const Row& row, bool is_header) {
    const std::string what = absl::StrCat(
        "line ", row.line, " could be column numbers or values, and was ");
    if (is_header) {
      Note(what + "skipped as a header", "it holds values", "--csv-header no");
    } else {
      Note(what + "read as values", "it is a header", "--csv-header yes");
    }
  }

  // Above a single column, a word may be its name or a damaged value.
  void NoteIfValueAbove() {
    if (above_ == nullptr || above_->is_comment ||
        options_.csv_header == true ||
        (above_->numbers == 0 && LooksLikeName(above_->cells[0]))) {
      return;
    }
    layout_.notes.push_back(absl::StrCat(
        "line ", above_->line, ", ", Quote(absl::StrJoin(above_->cells, " ")),
        ", was skipped as a header; if it is a value, write a number there"));
  }

  // An empty column may be a margin, a trailing separator, or NaNs from pandas.
  void NoteEmptyColumn(int64_t column) {
    layout_.notes.push_back(absl::StrCat("column ", column + 1,
                                         " is empty and was skipped; if values "
                                         "are missing there, fill them in"));
  }

  bool SkipsAsText(int64_t column) {
    // In a file of one row, a word is as likely to be a typo.
    if ((header_ == nullptr && rows_.size() < 2) ||
        (column == 0 && options_.csv_index == false) ||
        !IsTextColumn(rows_, column)) {
      return false;
    }
    layout_.notes.push_back(
        absl::StrCat("column ", column + 1, " holds text, and was skipped"));
    return true;
  }

  bool IsIndex(int64_t column) {
    if (options_.csv_index == false) return false;
    if (column == 0 && (options_.csv_index || lacks_index_name_)) return true;
    const std::vector<absl::string_view> cells = Column(rows_, column);
    if (header_ == nullptr) {
      if (FilledWidth(cells) == 0) {
        NoteEmptyColumn(column);
        return true;
      }
    } else if (NameOf(column).empty() || HasIndexName(column)) {
      return true;
    }
    if (column != 0) return false;
    if (IsMostlyWords(cells)) {
      if (header_ == nullptr) {
        layout_.notes.emplace_back(
            "column 1 holds text, and was skipped as the rows' labels");
      }
      return true;
    }
    return SequenceIsIndex(cells);
  }

  absl::string_view NameOf(int64_t column) const {
    return header_->Cell(lacks_index_name_ ? column - 1 : column);
  }

  bool HasIndexName(int64_t column) const {
    if (header_ == nullptr || options_.csv_index == false) return false;
    const std::string lower = absl::AsciiStrToLower(NameOf(column));
    // pandas calls a blank name "Unnamed: 0" when it reads one.
    return absl::StartsWith(lower, "unnamed: 0") || lower == "index" ||
           lower == "idx" ||
           (!options_.csv_is_list &&
            (lower == "pos" || lower == "position" || lower == "row"));
  }

  bool SequenceIsIndex(const std::vector<absl::string_view>& cells) {
    const std::optional<PrintedNumber> start = StartOfSequence(cells);
    if (!start || cells.size() < (header_ == nullptr ? 3 : 2) ||
        !(options_.csv_is_list
              ? start->value == 0
              : IsMostlyReals(rows_, start->is_integer ? 1 : 0))) {
      return false;
    }
    // In a list, the sequence may be the first coordinate of positions.
    const bool is_index = start->is_integer && !options_.csv_is_list;
    if (is_index) {
      Note("column 1 counts the rows and was skipped as an index",
           "it holds values", "--csv-index no");
    } else {
      Note("column 1 counts the rows and was read as values", "it is an index",
           "--csv-index yes");
    }
    return is_index;
  }

  void Note(absl::string_view guess, absl::string_view otherwise,
            absl::string_view flag) {
    layout_.notes.push_back(
        absl::StrCat(guess, "; if ", otherwise, ", add ", flag));
  }

  const Row* above_;
  Rows rows_;
  const ReadOptions& options_;
  const Row* header_ = nullptr;
  bool lacks_index_name_ = false;
  CsvLayout layout_;
};

absl::Status NoNumbers(const Sample& sample) {
  if (sample.lines.empty()) {
    return InvalidArgument("it is blank; save or download it again");
  }
  constexpr size_t kShownBytes = 60;
  const SampleLine& last = sample.lines.back();
  return InvalidArgument(
      "it is text with no row of numbers up to line ", last.number,
      ", which begins ",
      Quote((last.is_comment ? "#" : "") + last.text.substr(0, kShownBytes)),
      "; save the values with numpy.savetxt or numpy.save");
}

}  // namespace

absl::StatusOr<CsvLayout> FindCsvLayout(const InputFile& input,
                                        const ReadOptions& options) {
  POSENC_ASSIGN_OR_RETURN(const Sample sample, ReadSample(input));
  const char separator =
      sample.separator ? *sample.separator : ChooseSeparator(sample);
  std::vector<Row> rows;
  for (const SampleLine& line : sample.lines) {
    if (Row row(line, separator); row.width() > 0) {
      rows.push_back(std::move(row));
    }
  }
  const Row* const typical = TypicalRow(rows);
  if (typical == nullptr) return input.WithFileName(NoNumbers(sample));

  const int64_t width = typical->width();
  const size_t first =
      std::find_if(rows.begin(), rows.end(),
                   [&](const Row& row) { return HoldsValues(row, width); }) -
      rows.begin();
  rows.erase(std::remove_if(rows.begin() + first, rows.end(),
                            [](const Row& row) { return row.is_comment; }),
             rows.end());
  // Comments may stand between a header and its values.
  const Row* above = first > 0 ? &rows[first - 1] : nullptr;
  if (first > 1 && above->is_comment &&
      NamesEveryColumn(rows[first - 2], Rows(rows).subspan(first))) {
    --above;
  }
  CsvLayout layout =
      LayoutFinder(above, Rows(rows).subspan(first), options).Find();
  layout.separator = separator;
  return layout;
}

}  // namespace posenc
