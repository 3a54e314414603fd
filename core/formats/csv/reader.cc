#include "core/formats/csv/reader.h"

#include <cmath>
#include <limits>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/csv/layout.h"
#include "core/formats/csv/lines.h"
#include "core/formats/csv/precision.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr size_t kValuesAtOnce = 8192;

// Reads a file of doubles, rounds each to `via`, and converts it to the dtype
// of `info`.
class ParsedSource : public TensorSource {
 public:
  ParsedSource(File doubles, v1::TensorInfo info, v1::Dtype via)
      : doubles_(std::move(doubles)), info_(std::move(info)), via_(via) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    const v1::Dtype dtype = info_.dtype();
    const int64_t size = DtypeSize(dtype);
    std::vector<double> values;
    for (int64_t next = offset / size; !out.empty(); next += values.size()) {
      values.resize(std::min<size_t>(kValuesAtOnce, out.size() / size));
      POSENC_RETURN_IF_ERROR(
          doubles_.ReadAt(next * sizeof(double), AsMutableBytes(values)));
      for (const double value : values) {
        StoreElement(dtype, via_ == dtype ? value : RoundToDtype(via_, value),
                     out.data());
        out.remove_prefix(size);
      }
    }
    return absl::OkStatus();
  }

 private:
  File doubles_;
  v1::TensorInfo info_;
  v1::Dtype via_;
};

// Whether `dtype` holds the number that `cell` spells, and a double does too.
bool FitsInteger(v1::Dtype dtype, absl::string_view cell, double value) {
  if (value != std::trunc(value)) return false;
  if (dtype == v1::DTYPE_INT32) return value >= -0x1p31 && value < 0x1p31;
  int64_t spelled = 0;  // 2^53 + 1 is parsed as 2^53.
  return std::abs(value) < kMaxPosition ||
         (absl::SimpleAtoi(cell, &spelled) &&
          (spelled == kMaxPosition || spelled == -kMaxPosition));
}

absl::string_view AdviceForCell(absl::string_view cell) {
  if (absl::StartsWith(cell, "tensor(") || absl::StartsWith(cell, "np.")) {
    return "save plain numbers, as with numpy.savetxt";
  }
  if (cell == "..." || absl::StartsWith(cell, "[") ||
      absl::EndsWith(cell, "]")) {
    return "save the array with numpy.savetxt instead of printing it";
  }
  if (cell.find_first_not_of("0123456789+-.,' ") == absl::string_view::npos) {
    return "write one number with no thousands separators";
  }
  return "write a number or nan, or put # before a line that is not data";
}

class CsvParser {
 public:
  CsvParser(const InputFile& input, const ReadOptions& options,
            CsvLayout layout, File doubles)
      : input_(input),
        options_(options),
        layout_(std::move(layout)),
        doubles_(std::move(doubles)),
        lines_(*input.file, input.size) {}

  absl::StatusOr<InputTensor> Parse() && {
    while (true) {
      POSENC_ASSIGN_OR_RETURN(const auto line, lines_.Next());
      if (!line) break;
      const bool is_empty_row = layout_.has_header &&
                                lines_.number() > layout_.width_line &&
                                IsBlankLine(*line);
      if (lines_.number() < layout_.first_line && !is_empty_row) continue;
      POSENC_RETURN_IF_ERROR(input_.WithFileName(ParseLine(*line)));
      if (pending_.size() >= kValuesAtOnce) POSENC_RETURN_IF_ERROR(Flush());
    }
    POSENC_RETURN_IF_ERROR(Flush());
    POSENC_RETURN_IF_ERROR(input_.WithFileName(CheckNoThousandsSeparator()));
    return Finish();
  }

 private:
  absl::Status ParseLine(absl::string_view line) {
    if (CommentOf(line)) return absl::OkStatus();
    cells_ = SplitCells(line, layout_.separator, unquoted_);
    const int64_t filled = FilledWidth(cells_);
    if (filled == 0 || IsBlankLine(line)) {
      // In a single column, a spreadsheet saves an empty cell as an empty line.
      if (std::ssize(cells_) == layout_.width) {
        if (empty_row_ == 0) empty_row_ = lines_.number();
        has_marked_empty_row_ |= !line.empty();
      }
      return absl::OkStatus();
    }
    // Under a header, pandas leaves a NaN's cell empty.
    const int64_t present = layout_.has_header ? std::ssize(cells_) : filled;
    if (filled > layout_.width || present < layout_.width) {
      return WrongCellCount(filled);
    }
    for (const int64_t column : layout_.value_columns) {
      POSENC_RETURN_IF_ERROR(ParseCell(column));
    }
    ++rows_;
    if (empty_row_ != 0) has_inner_empty_row_ = true;
    return absl::OkStatus();
  }

  absl::Status ParseCell(int64_t column) {
    const absl::string_view cell = cells_[column];
    std::optional<PrintedNumber> number = ParseNumber(cell);
    if (cell.empty()) {
      if (!layout_.has_header) {
        return InvalidArgument(Location(column),
                               " is empty; write a number or nan there");
      }
      if (empty_cells_++ == 0) first_empty_cell_ = Location(column);
      number = {std::numeric_limits<double>::quiet_NaN()};
    }
    if (!number) {
      return InvalidArgument(Location(column), ": ", Quote(cell),
                             " is not a number; ", AdviceForCell(cell));
    }
    if (number->decimal_mark != 0) {
      POSENC_RETURN_IF_ERROR(CheckDecimalMark(column, *number));
    }
    has_integer_ |= number->is_integer && number->value != 0;

    const bool wants_integer =
        options_.dtype != v1::DTYPE_UNSPECIFIED && !IsFloat(options_.dtype);
    all_whole_ = all_whole_ && FitsInteger(options_.dtype, cell, number->value);
    if (!all_whole_ && (wants_integer ||
                        (options_.csv_is_list && number->is_integer &&
                         !FitsInteger(v1::DTYPE_INT64, cell, number->value)))) {
      return InvalidArgument(
          Location(column), ": ", Quote(cell), " is not a whole number within ",
          options_.dtype == v1::DTYPE_INT32 ? "int32" : "2^53",
          "; correct it, or save the values as .npy");
    }
    precision_.Add(*number);
    pending_.push_back(number->value);
    return absl::OkStatus();
  }

  absl::Status CheckDecimalMark(int64_t column, const PrintedNumber& number) {
    if (mark_ == 0) {
      mark_ = number.decimal_mark;
      first_marked_ =
          absl::StrCat(Location(column), ": ", Quote(cells_[column]));
    }
    marks_may_group_ = marks_may_group_ && number.may_be_grouped;
    if (number.decimal_mark == mark_) return absl::OkStatus();
    return InvalidArgument(Location(column), ": ", Quote(cells_[column]),
                           " has a different decimal mark from ", first_marked_,
                           "; use one mark, and no thousands separators");
  }

  // In a file that also has integers, 1,234 may mean 1234. So may 1.234 if the
  // separator is a semicolon, which suggests that commas are decimal marks.
  absl::Status CheckNoThousandsSeparator() const {
    const bool may_group =
        mark_ == ',' || (mark_ == '.' && layout_.separator == ';');
    if (!may_group || !marks_may_group_ || !has_integer_) {
      return absl::OkStatus();
    }
    return InvalidArgument(
        first_marked_,
        " may have a decimal mark or a thousands separator; save it without "
        "thousands separators, or with more decimals");
  }

  absl::Status WrongCellCount(int64_t filled) const {
    const bool is_short = filled < layout_.width;
    return InvalidArgument(
        Location(is_short ? filled : layout_.width),
        is_short ? " is missing" : " is one too many", ": the line has ",
        filled, filled == 1 ? " cell" : " cells", ", but line ",
        layout_.width_line, " has ", layout_.width,
        "; give every row the same number of cells",
        layout_.separator == ',' && !is_short
            ? ", and with decimal commas put semicolons between them"
            : "");
  }

  std::string Location(int64_t column) const {
    return absl::StrCat("line ", lines_.number(), ", column ", column + 1);
  }

  absl::Status Flush() {
    POSENC_RETURN_IF_ERROR(doubles_.WriteAt(written_, AsBytes(pending_)));
    written_ += AsBytes(pending_).size();
    pending_.clear();
    return absl::OkStatus();
  }

  InputTensor Finish() {
    const int64_t columns = std::ssize(layout_.value_columns);
    std::vector<int64_t> shape = {rows_, columns};
    if (options_.csv_is_list && (rows_ == 1 || columns == 1)) {
      shape = {rows_ * columns};
    }
    v1::Dtype dtype = options_.dtype;
    v1::Dtype via = dtype;
    if (dtype == v1::DTYPE_UNSPECIFIED && options_.csv_is_list) {
      dtype = via = all_whole_ ? v1::DTYPE_INT64 : v1::DTYPE_FLOAT64;
    } else if (dtype == v1::DTYPE_UNSPECIFIED) {
      via = precision_.SavedDtype();
      dtype = DtypeSize(via) == 2 ? v1::DTYPE_FLOAT32 : via;
    }
    return {.source = std::make_unique<ParsedSource>(
                std::move(doubles_), MakeTensorInfo(dtype, shape), via),
            .precision = precision_.PrecisionAs(via),
            .notes = Notes()};
  }

  std::vector<std::string> Notes() const {
    std::vector<std::string> notes = layout_.notes;
    if (empty_cells_ > 0) {
      notes.push_back(absl::StrCat(
          first_empty_cell_, " is empty and was read as nan",
          empty_cells_ == 1
              ? ""
              : absl::StrCat(", like ", empty_cells_ - 1, " more after it")));
    }
    const bool may_be_nans = options_.csv_is_list
                                 ? has_inner_empty_row_ || has_marked_empty_row_
                                 : has_inner_empty_row_ && layout_.has_header;
    if (may_be_nans && layout_.value_columns.front() == 0) {
      notes.push_back(absl::StrCat(
          "line ", empty_row_,
          " has only empty cells and was skipped; if it is a row of NaNs, save "
          "with na_rep='nan'"));
    }
    for (std::string& note : notes) {
      note = absl::StrCat(input_.file->name(), ": ", note);
    }
    return notes;
  }

  const InputFile& input_;
  const ReadOptions& options_;
  CsvLayout layout_;
  File doubles_;
  LineReader lines_;
  std::vector<absl::string_view> cells_;  // Of the current line.
  std::vector<std::string> unquoted_;

  std::vector<double> pending_;
  int64_t written_ = 0;  // Bytes of `doubles_`.
  int64_t rows_ = 0;
  PrecisionEstimator precision_;
  bool all_whole_ = true;

  char mark_ = 0;
  std::string first_marked_;  // Its location and its text.
  bool marks_may_group_ = true;
  bool has_integer_ = false;

  int64_t empty_cells_ = 0;
  std::string first_empty_cell_;
  int64_t empty_row_ = 0;  // The first row with only empty cells.
  bool has_inner_empty_row_ = false;
  bool has_marked_empty_row_ = false;  // With separators or quotes.
};

}  // namespace

absl::StatusOr<InputTensor> ReadCsv(const InputFile& input,
                                    const ReadOptions& options) {
  POSENC_ASSIGN_OR_RETURN(CsvLayout layout, FindCsvLayout(input, options));
  // A value takes at least the byte of its separator.
  POSENC_ASSIGN_OR_RETURN(
      File doubles,
      File::CreateScratch(input.file->name(), input.size * sizeof(double)));
  return CsvParser(input, options, std::move(layout), std::move(doubles))
      .Parse();
}

}  // namespace posenc
