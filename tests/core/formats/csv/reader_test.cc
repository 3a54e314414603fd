#include "core/formats/csv/reader.h"

#include <cmath>
#include <filesystem>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/status.h"
#include "core/formats/csv/lines.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/core/formats/file_bytes.h"
#include "tests/core/formats/io/pipe.h"

namespace posenc {
namespace {

using ::testing::AllOf;
using ::testing::HasSubstr;

struct ParsedCsv {
  std::string info;
  std::vector<double> values;
  PrintedPrecision precision;
  std::string notes;
};

absl::StatusOr<ParsedCsv> ParseCsv(const std::string& text,
                                   const ReadOptions& options = {}) {
  const TempDir dir;
  POSENC_ASSIGN_OR_RETURN(const TensorFile file,
                          TensorFile::Open(dir.Write("input", text), options));
  POSENC_ASSIGN_OR_RETURN(const InputTensor input, file.Read());
  POSENC_ASSIGN_OR_RETURN(const Tensor tensor, Tensor::ReadFrom(*input.source));
  ParsedCsv csv = {.info = FormatTensorInfo(tensor.info()),
                   .precision = *input.precision,
                   .notes = absl::StrJoin(input.notes, "\n")};
  const v1::Dtype dtype = tensor.info().dtype();
  for (size_t at = 0; at < tensor.bytes().size(); at += DtypeSize(dtype)) {
    csv.values.push_back(ElementAsDouble(dtype, &tensor.bytes()[at]));
  }
  return csv;
}

// Such as "float32 [1, 2]: 0.5 1", or the error.
std::string Shown(const std::string& text, const ReadOptions& options = {}) {
  const absl::StatusOr<ParsedCsv> csv = ParseCsv(text, options);
  if (!csv.ok()) return csv.status().ToString();
  return csv->info + ": " + absl::StrJoin(csv->values, " ");
}

std::string NotesOn(const std::string& text, const ReadOptions& options = {}) {
  return ValueOf(ParseCsv(text, options)).notes;
}

std::string Utf16(const std::u16string& text, bool big_endian) {
  std::string bytes{AsText(AsBytes(u"\uFEFF" + text))};
  for (size_t i = 0; big_endian && i < bytes.size(); i += 2) {
    std::swap(bytes[i], bytes[i + 1]);
  }
  return bytes;
}

TEST(CsvReaderTest, AFileAsPeopleSaveItReadsLikeTheCleanOne) {
  // NOLINTBEGIN(bugprone-suspicious-missing-comma): long files are split.
  for (const std::string& text : std::vector<std::string>{
           "0,1,0.5\n-0.25,2,0.75\n1.5,3,0.125\n",
           // NumPy, C and Fortran.
           "# pe\n# a b c\n0. 1. .5\n-.25 2. .75\n1.5 3. .125\n# end",
           "  0.0e+00   1.0E0 \t5D-1\n -2.5e-01  +2  0.75\n 1.5 3 0.125  \n",
           "# pos, a, b, c\n0, 0, 1, 0.5\n1, -0.25, 2, 0.75\n2, 1.5, 3, 0.125",
           // pandas.
           ",0,1,2\n0,0.0,1.0,0.5\n1,-0.25,2.0,0.75\n2,1.5,3.0,0.125\n",
           "\t0\t1\t2\n7\t0.0\t1.0\t0.5\n9\t-0.25\t2.0\t0.75\n4\t1.5\t3.0\t0."
           "125\n",
           "0,1,2\n0,0.0,1.0,0.5\n1,-0.25,2.0,0.75\n2,1.5,3.0,0.125\n",
           "step,0,1,2\n5,0.0,1.0,0.5\n6,-0.25,2.0,0.75\n7,1.5,3.0,0.125\n",
           "0,1,2\n0.0,1.0,0.5\n-0.25,2.0,0.75\n1.5,3.0,0.125\n",
           "0,0.0,1.0,0.5\n1,-0.25,2.0,0.75\n2,1.5,3.0,0.125\n",
           ",Unnamed: "
           "0,0,1,2\n0,0,0,1,0.5\n1,1,-0.25,2,0.75\n2,2,1.5,3,0.125\n",
           "word,a,b,c\nthe,0,1,0.5\n\"a, "
           "\"\"b\"\"\",-0.25,2,0.75\n7,1.5,3,0.125",
           "a,b,c,position\n0,1,0.5,0\n-0.25,2,0.75,1\n1.5,3,0.125,2\n",
           ",0.0,1.0,2.0\n0.0,0,1,0.5\n1.0,-0.25,2,0.75\n2.0,1.5,3,0.125\n",
           // R.
           "\"\",\"V1\",\"V2\",\"V3\"\n\"1\",0,1,0.5\n\"2\",-0.25,2,0.75\n"
           "\"3\",1.5,3,0.125\n",
           "\"V1\" \"V2\" \"V3\"\n\"1\" 0 1 0.5\n\"2\" -0.25 2 0.75\n"
           "\"3\" 1.5 3 0.125\n",
           // Spreadsheets.
           "\xEF\xBB\xBFsep=;\r\n0;1;0,5\r\n-0,25;2;0,75\r\n1,5;3;0,125\r\n",
           "Table 1, d = 3;;;\r\n;;;\r\n\r\nPosition;a;b;c;\r\n0;0;1;0,5;\r\n"
           ";;;;\r\n2;-0,25;2;0,75;\r\n4;1,5;3;0,125;\r\n\r\n\x1A",
           ",,,\r,0,1,\"0,5\"\r,\"\u22120,25\",2,\"0,75\"\r,\"1,5\",3,\"0,"
           "125\"\r",
           "Gr\xF6\xDF\x65\n0|1|0.5\u00A0\n-0.25|2|0.75\n1.5|3|0.125\n",
           "0 1 0,5\n-0,25 2 0,75\n1,5 3 0,125\n",
           Utf16(u"\U0001F600\r\n0\t1\t0,5\r\n\u22120,25\t2\t0,75\r\n1,5\t3\t0,"
                 u"125",
                 false),
           Utf16(u"0,1,0.5\n-0.25,2,0.75\n1.5,3,0.125\n", true),
       }) {
    EXPECT_EQ(Shown(text), "float32 [3, 3]: 0 1 0.5 -0.25 2 0.75 1.5 3 0.125")
        << text;
  }
  // NOLINTEND(bugprone-suspicious-missing-comma)
}

TEST(CsvReaderTest, ValuesMayBeWords) {
  EXPECT_EQ(Shown("nan,NaN,NA,inf,-Inf,+Infinity,TRUE,False,1e-999"),
            "float32 [1, 9]: nan nan nan inf -inf inf 1 0 0");
}

TEST(CsvReaderTest, AnEmptyCellIsNanOnlyUnderAHeader) {
  const std::string text = ",a,b\n0,0.5,\n1,,\n";
  EXPECT_EQ(Shown(text), "float32 [2, 2]: 0.5 nan nan nan");
  EXPECT_THAT(NotesOn(text), HasSubstr("line 2, column 3 is empty"));
  EXPECT_THAT(NotesOn("a,b\n1,2\n,\n3,4\n"),
              HasSubstr("line 3 has only empty"));
  EXPECT_THAT(ParseCsv("5,2,3\n4,,6\n"),
              IsInvalid("line 2, column 2 is empty"));
}

TEST(CsvReaderTest, AFirstLineThatCountsIsAHeaderOnlyWithEvidence) {
  // The paper's table of width 2, from us and from pandas.
  EXPECT_EQ(Shown("0,1\n0.75,0.5\n"), "float32 [2, 2]: 0 1 0.75 0.5");
  EXPECT_THAT(NotesOn("0,1\n0.75,0.5\n"), HasSubstr("--csv-header yes"));
  EXPECT_EQ(Shown("0,1\n0.0,1.0\n0.75,0.5\n"), "float32 [2, 2]: 0 1 0.75 0.5");
  EXPECT_EQ(Shown("0,1\n0.75,0.5\n", {.csv_header = true}),
            "float32 [1, 2]: 0.75 0.5");
  EXPECT_EQ(Shown("a,b,c\n0,1,2\n0.5,1.0,2.5\n"),
            "float32 [2, 3]: 0 1 2 0.5 1 2.5");
  EXPECT_EQ(Shown("1,2,3\n4.5,5.5,6.5\n"), "float32 [2, 3]: 1 2 3 4.5 5.5 6.5");

  const ReadOptions list = {.csv_is_list = true};
  EXPECT_EQ(Shown("0,1,2\n0,0,1\n", list), "int64 [2, 3]: 0 1 2 0 0 1");
  EXPECT_THAT(NotesOn("0,1,2\n0,0,1\n", list), HasSubstr("read as values"));
  EXPECT_THAT(
      NotesOn("0,1,2\n464,3797,3332\n", list),
      AllOf(HasSubstr("read as values"), HasSubstr("--csv-header yes")));
}

TEST(CsvReaderTest, AFirstColumnThatCountsIsNoted) {
  const std::string integers = "5,0.5\n6,0.25\n7,0.75\n";
  EXPECT_EQ(Shown(integers), "float32 [3, 1]: 0.5 0.25 0.75");
  EXPECT_THAT(NotesOn(integers), HasSubstr("--csv-index no"));
  for (const ReadOptions& options :
       {ReadOptions{.csv_index = false}, ReadOptions{.csv_is_list = true}}) {
    EXPECT_THAT(Shown(integers, options), HasSubstr("5 0.5 6 0.25 7 0.75"));
  }
  const std::string reals = "0.0,0.5\n1.0,0.25\n2.0,0.75\n";
  EXPECT_EQ(Shown(reals), "float32 [3, 2]: 0 0.5 1 0.25 2 0.75");
  EXPECT_THAT(NotesOn(reals), HasSubstr("--csv-index yes"));
}

TEST(CsvReaderTest, AListHasOneAxisAndKeepsEveryDigit) {
  const ReadOptions list = {.csv_is_list = true};
  EXPECT_EQ(Shown("position\n3.0e+00\n5\n", list), "int64 [2]: 3 5");
  EXPECT_EQ(Shown("row,col\n0,0\n1,0\n", list), "int64 [2, 2]: 0 0 1 0");
  EXPECT_EQ(Shown("1\n0,1\n0,01\n", list), "float64 [3]: 1 0.1 0.01");
  EXPECT_EQ(ValueOf(ParseCsv("0.1,9007199254740992", list)).values,
            (std::vector<double>{0.1, 0x1p53}));
  EXPECT_THAT(ParseCsv("7,9007199254740993", list),
              IsInvalid("line 1, column 2", "2^53"));
  EXPECT_THAT(ParseCsv("7,2147483648", {.dtype = v1::DTYPE_INT32}),
              IsInvalid("line 1, column 2", "int32"));
}

TEST(CsvReaderTest, AnErrorIsNamedByLineAndColumn) {
  for (const auto& [text, fault] :
       std::vector<std::pair<const char*, const char*>>{
           {"# c\n\n5,2,3\n4,5\n7,8,9\n", "line 4, column 3 is missing"},
           {"5,2\r\n4,5,6\r\n7,8,9\r\n", "line 1, column 3 is missing"},
           {"a,b\n5,2\n4,5,6\n7,8\n", "line 3, column 3 is one too many"},
           {"1,2\n3,4,5\n4,5,6\n", "line 1, column 3 is missing"},
           {"0.5,1.5\n2.5,abc\n", "line 2, column 2: \"abc\" is not a number"},
           {"0.5,x,y\n1.5,2.5,3.5\n", "line 1, column 2: \"x\""},
           {"abc,1,2\n3,4,5\n6,7,8\n", "line 1, column 1: \"abc\""},
           {"0.5;1\n#N/A;2\n0.5;3\n", "line 2, column 1: \"#N/A\""},
           {"0.5,1\n0.5,1e999\n", "line 2, column 2: \"1e999\""},
           {"0.5,1\n0.5,\x1b[2J\n", "not a .npy"},
           {"0,5;1\n0.5;2\n",
            "line 2, column 1: \"0.5\" has a different decimal"},
           {"7;8\n9;1.234,5\n", "no thousands separators"},
           {"464,\"3,797\"\n",
            "line 1, column 2: \"3,797\" may have a decimal"},
           {"464;3.797\n", "line 1, column 2: \"3.797\" may have a decimal"},
           {"[[0.5 1.5 2.5 0.]\n [1. 2. 3. 4.]]\n", "instead of printing it"},
           {"<!DOCTYPE html>\n", "no row of numbers"},
           {" \n,,\n", "blank"},
       }) {
    EXPECT_THAT(ParseCsv(text), IsInvalid("input", fault)) << text;
  }
}

TEST(CsvReaderTest, ALineEndMayStraddleTwoBlocks) {
  for (const int padding : {65530, 65531, 65532}) {
    EXPECT_THAT(ParseCsv("5,2" + std::string(padding + 1, ' ') + "\r\n3,x\r\n"),
                IsInvalid("line 2, column 2"));
  }
}

TEST(CsvReaderTest, ASurrogatePairMayStraddleTwoBlocks) {
  for (const int padding : {32764, 32765, 32766}) {
    const std::u16string comment = u"#" + std::u16string(padding, u' ');
    EXPECT_EQ(Shown(Utf16(comment + u"\U0001F600\n5,2\n", false)),
              "float32 [1, 2]: 5 2");
  }
}

TEST(CsvReaderTest, InvalidUtf16IsRefusedByOffset) {
  EXPECT_THAT(ParseCsv(Utf16(u"5,2\n", false) + "3"),
              IsInvalid("input", "byte 10", "UTF-16"));
}

TEST(CsvReaderTest, ALabelMayHaveQuotesAndBackslashes) {
  EXPECT_EQ(Shown("word,a\n5\",0.5\n\"\\\",1.5\n\"a,b\",2.5\nc,3.5\n"),
            "float32 [4, 1]: 0.5 1.5 2.5 3.5");
}

TEST(CsvReaderTest, SizesPastTheLimitsAreRefused) {
  EXPECT_THAT(ParseCsv("1\n" + std::string(kMaxCsvLineBytes + 1, '1')),
              IsInvalid("line 2", "4 MiB"));
  const TempDir dir;
  const std::string path = dir.Write("x.csv", std::string(600, '1'));
  std::filesystem::resize_file(path, 3 * kGiB);
  EXPECT_THAT(OpenTensorFile(path).status(),
              IsInvalid("3 GiB", "limit of 2 GiB"));
}

TEST(CsvReaderTest, APipeReadsLikeAFile) {
  const auto source = ValueOf(OpenTensorFile(Pipe("0.5;1\n2;3\n").path()));
  EXPECT_EQ(AsText(ValueOf(Tensor::ReadFrom(*source)).bytes()),
            Raw<float>({0.5, 1, 2, 3}));
}

// The paper's table of 20 rows of 16, in `dtype`.
std::vector<double> PaperValues(v1::Dtype dtype) {
  std::vector<double> values;
  for (int position = 0; position < 20; ++position) {
    for (int pair = 0; pair < 8; ++pair) {
      const double angle = position * std::pow(1e4, -pair / 8.0);
      values.push_back(RoundToDtype(dtype, std::sin(angle)));
      values.push_back(RoundToDtype(dtype, std::cos(angle)));
    }
  }
  return values;
}

std::string Printed(const std::vector<double>& values, const char* format) {
  std::string text;
  for (size_t i = 0; i < values.size(); ++i) {
    EXPECT_TRUE(absl::FormatUntyped(&text, absl::UntypedFormatSpec(format),
                                    {absl::FormatArg(values[i])}));
    text += i % 16 == 15 ? '\n' : ',';
  }
  return text;
}

TEST(CsvReaderTest, ThePrintedPrecisionBoundsTheErrorClosely) {
  struct Case {
    v1::Dtype saved;
    const char* format;
    const char* description;
    const char* read_as;
    double most_error;
  };
  for (const auto& [saved, format, description, read_as, most_error] : {
           Case{v1::DTYPE_FLOAT32, "%.4f", "4 decimals", "float32", 5.1e-5},
           Case{v1::DTYPE_FLOAT64, "%.1f", "1 decimal", "float32", 0.051},
           Case{v1::DTYPE_FLOAT64, "%.10f", "10 decimals", "float64", 5.1e-11},
           Case{v1::DTYPE_FLOAT32, "%.8f", "8 decimals", "float32", 7e-8},
           Case{v1::DTYPE_FLOAT32, "%g", "6 significant digits", "float32",
                6e-6},
           Case{v1::DTYPE_FLOAT64, "%.2e", "3 significant digits", "float32",
                6e-3},
           Case{v1::DTYPE_FLOAT64, "%.18e", "19 significant digits", "float64",
                2e-16},
           Case{v1::DTYPE_FLOAT32, "%.18e", "exact values", "float32", 0},
           Case{v1::DTYPE_FLOAT32, "%.9g", "every digit of a float32",
                "float32", 0},
           Case{v1::DTYPE_FLOAT16, "%.6f", "6 decimals of a float16", "float32",
                1.1e-6},
           Case{v1::DTYPE_BFLOAT16, "%.4f", "4 decimals of a bfloat16",
                "float32", 1.1e-4},
       }) {
    SCOPED_TRACE(description);
    const std::vector<double> values = PaperValues(saved);
    const ParsedCsv csv = ValueOf(ParseCsv(Printed(values, format)));
    const PrintedPrecision& precision = csv.precision;
    EXPECT_EQ(precision.description, description);
    EXPECT_EQ(csv.info, absl::StrCat(read_as, " [20, 16]"));
    EXPECT_LE(precision.max_error, most_error);
    for (size_t i = 0; i < values.size(); ++i) {
      ASSERT_LE(
          std::abs(csv.values[i] - values[i]),
          precision.absolute + precision.relative * std::abs(csv.values[i]));
    }
  }
}

TEST(CsvReaderTest, ShortestPrintingGivesAFloat32Back) {
  const std::vector<double> values = PaperValues(v1::DTYPE_FLOAT32);
  const std::vector<float> floats(values.begin(), values.end());
  const ParsedCsv csv = ValueOf(
      ParseCsv(CsvEncoder(MakeTensorInfo(v1::DTYPE_FLOAT32, {20, 16}), 1)
                   .Encode(AsBytes(floats))));
  EXPECT_EQ(csv.values, values);
  EXPECT_EQ(csv.precision.max_error, 0);
  EXPECT_FALSE(csv.precision.decimal_places ||
               csv.precision.significant_digits);
}

TEST(CsvReaderTest, MissingZerosDoNotCoarsenThePrecision) {
  const auto precision_of = [](const char* text) {
    return ValueOf(ParseCsv(text)).precision;
  };
  const PrintedPrecision rounded = precision_of("0.8415,0.01,1.0,0.0998,1e-04");
  EXPECT_EQ(rounded.decimal_places, 4);
  EXPECT_EQ(rounded.significant_digits, std::nullopt);

  // A spreadsheet's general format, which fills eleven characters.
  const PrintedPrecision general =
      precision_of("0.841470985,1,0.009999833,9.99999E-05,1.23457E-08");
  EXPECT_EQ(general.significant_digits, 9);
  EXPECT_EQ(general.decimal_places, 9);
}

TEST(CsvReaderTest, AShortNumberAmongLongFloat16ValuesStaysAsItIs) {
  std::vector<double> values = PaperValues(v1::DTYPE_FLOAT16);
  values[0] = 0.287;  // The nearest float16 is 0.28711.
  EXPECT_EQ(ValueOf(ParseCsv(Printed(values, "%.8g"))).values[0], 0.287F);
}

TEST(CsvReaderTest, AFewShortNumbersAreNotTakenForFloat16) {
  // Both are what float16 values print as.
  EXPECT_EQ(ValueOf(ParseCsv("0.8413,0.5405")).values,
            (std::vector<double>{0.8413F, 0.5405F}));
}

}  // namespace
}  // namespace posenc
