// An input is a CSV file. Its length chooses the options that it is read with.

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/tensor/dtype.h"
#include "tests/fuzz/file_reading.h"
#include "tests/fuzz/target.h"

namespace posenc::fuzz {
namespace {

std::string CsvOf(const Tensor& tensor) {
  return CsvEncoder(tensor.info(), 1).Encode(tensor.bytes());
}

ReadOptions OptionsFor(size_t length) {
  switch (length % 16) {
    case 1:
    case 2:
      return {.csv_is_list = true};
    case 3:
      return {.csv_header = true};
    case 4:
      return {.csv_index = true};
    case 5:
      return {.csv_header = false, .csv_index = false};
    case 6:
      return {.dtype = v1::DTYPE_INT32};
    case 7:
      return {.dtype = v1::DTYPE_BFLOAT16};
    default:
      return {};
  }
}

// Choosing a dtype may not move a value by more than the stated precision.
void RequireNearTheText(const std::string& text, const FileContents& read,
                        ReadOptions options) {
  const v1::Dtype dtype = read.tensor.info().dtype();
  options.dtype = v1::DTYPE_FLOAT64;
  const std::optional<FileContents> wide = ReadAsFile(text, options);
  Require(wide.has_value(), "what can be read at all can be read as float64");
  const std::string& description = read.precision->description;
  const bool has_16_bits = absl::StartsWith(description, "every digit") &&
                           absl::EndsWith(description, "float16");
  const std::byte* element = read.tensor.bytes().data();
  for (const double printed : wide->tensor.values<double>()) {
    const double value = ElementAsDouble(dtype, element);
    element += DtypeSize(dtype);
    const double allowed =
        read.precision->max_error +
        (has_16_bits ? std::abs(printed) * 0x1p-8 + 0x1p-25
                     : std::abs(printed) * 0x1p-24 + 0x1p-150);
    Require(value == printed || std::abs(value - printed) <= allowed ||
                (std::isnan(value) && std::isnan(printed)),
            "a value is what was printed", absl::StrCat(printed));
  }
}

void RequireSameFromWindows(const std::string& text, const Tensor& tensor,
                            const ReadOptions& options) {
  const bool is_plain = std::all_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_isprint(c) || c == '\n' || c == '\t';
  });
  if (!is_plain) return;
  std::string utf16 = "\xFF\xFE";
  for (const char c : absl::StrReplaceAll(text, {{"\n", "\r\n"}})) {
    utf16 += {c, '\0'};
  }
  RequireHolds(utf16, tensor, "UTF-16 and CRLF change nothing", options);
}

bool RunCsv(const std::string& input) {
  const ReadOptions options = OptionsFor(input.size());
  const std::optional<FileContents> read = ReadAsFile(input, options);
  if (!read || read->format != FileFormat::kCsv) return false;
  const Tensor& tensor = read->tensor;
  Require(!tensor.bytes().empty(), "a CSV that is accepted has values");
  Require(read->precision->max_error >= 0, "a precision is a bound");
  if (options.dtype == v1::DTYPE_UNSPECIFIED) {
    RequireNearTheText(input, *read, options);
  }
  RequireSameFromWindows(input, tensor, options);
  RequireHolds(CsvOf(tensor), tensor, "our own CSV reads back",
               {.dtype = tensor.info().dtype(),
                .csv_header = false,
                .csv_index = false,
                .csv_is_list = options.csv_is_list});
  return true;
}

std::vector<std::string> CsvSeeds() {
  std::vector<std::string> seeds;
  const auto add = [&seeds](std::string text) {
    text.append(15 - (text.size() + 15) % 16, '\n');  // For the usual options.
    seeds.push_back(std::move(text));
  };
  for (const Tensor& tensor : SeedTensors()) {
    if (tensor.info().shape_size() != 3) continue;
    const std::string clean = CsvOf(tensor);
    add(clean);
    add("0,1,2,3\n" + clean);
    add("# a b c d\n" + absl::StrReplaceAll(clean, {{",", " "}}));
    add("\xEF\xBB\xBFsep=;\r\nTitle;;;\r\n;;;\r\n" +
        absl::StrReplaceAll(clean, {{",", ";"}, {".", ","}, {"\n", ";\r\n"}}));
  }
  add(",0,1\n0,0.0000,1.0000\n1,0.8415,\n2,0.9093,-0.4161\n");
  add("\"V1\"\t\"V2\"\n\"1\"\t1e-04\tNA\n\"2\"\t-Inf\t8.41471e-01\n");
  add("the|0.5|True\ncat|\u22121.25|False\n");
  return seeds;
}

}  // namespace

Target CsvTarget() {
  return {"csv", RunCsv, CsvSeeds,
          absl::StrSplit("sep=;\n~\r\n~# ~#N/A~\"\"~0,1,2\n~,0,1\n~Unnamed: 0~"
                         "index~position~nan~NA~-inf~True~\u2212~\u221E~\u00A0~"
                         "\xEF\xBB\xBF~\xFF\xFE~\xFE\xFF~e-45~e38~e308~e-324~"
                         "D+00~1,234~1.234~1.0~0,05~9007199254740993~"
                         "2147483648~65520~tensor(~...",
                         '~')};
}

}  // namespace posenc::fuzz
