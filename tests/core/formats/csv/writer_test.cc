#include <bit>
#include <cstdlib>
#include <limits>
#include <random>

#include "absl/strings/str_split.h"
#include "core/tensor/tensor_info.h"
#include "tests/core/formats/file_bytes.h"

namespace posenc {
namespace {

// The file for `values`, which arrive in two pieces.
template <typename T>
std::string CsvOf(v1::Dtype dtype, const std::vector<T>& values,
                  std::vector<int64_t> shape = {}, int line_axes = 1) {
  if (shape.empty()) shape.push_back(values.size());
  const TempDir dir;
  auto writer = ValueOf(TensorFileWriter::Create(dir.Path("x.CSV"),
                                                 {.csv_line_axes = line_axes}));
  EXPECT_OK(writer->Begin(MakeTensorInfo(dtype, shape)));
  const size_t split = values.size() / 3 * sizeof(T);
  EXPECT_OK(writer->Append(AsBytes(values).first(split)));
  EXPECT_OK(writer->Append(AsBytes(values).subspan(split)));
  EXPECT_OK(writer->Commit());
  return dir.Read("x.CSV");
}

TEST(CsvTest, TheTrailingAxesMakeALine) {
  const auto lines = [](int axes) {
    return CsvOf<int32_t>(v1::DTYPE_INT32, {1, 2, 3, 4, 5, 6, 7, 8}, {2, 2, 2},
                          axes);
  };
  EXPECT_EQ(lines(0), "1\n2\n3\n4\n5\n6\n7\n8\n");
  EXPECT_EQ(lines(1), "1,2\n3,4\n5,6\n7,8\n");
  EXPECT_EQ(lines(2), "1,2,3,4\n5,6,7,8\n");
  EXPECT_EQ(lines(9), "1,2,3,4,5,6,7,8\n");
  EXPECT_EQ(CsvOf<int32_t>(v1::DTYPE_INT32, {}, {3, 0}), "");
}

TEST(CsvTest, ValuesHaveTheFewestDigitsThatKeepThem) {
  using Limits = std::numeric_limits<float>;
  EXPECT_EQ(CsvOf<float>(v1::DTYPE_FLOAT32, {0.1F, -0.0F, 1, 1e-45F}),
            "0.1,-0,1,1e-45\n");
  EXPECT_EQ(CsvOf<float>(v1::DTYPE_FLOAT32,
                         {Limits::infinity(), -Limits::infinity(),
                          Limits::quiet_NaN(), -Limits::quiet_NaN()}),
            "inf,-inf,nan,nan\n");
  EXPECT_EQ(CsvOf<double>(v1::DTYPE_FLOAT64, {0.1 + 0.2, -0x1p-1022}),
            "0.30000000000000004,-2.2250738585072014e-308\n");
  EXPECT_EQ(CsvOf<uint16_t>(v1::DTYPE_FLOAT16, {0x3C00, 0x3555}),
            "1,0.33325195\n");
  EXPECT_EQ(CsvOf<uint16_t>(v1::DTYPE_BFLOAT16, {0xBF80, 0x3EAB}),
            "-1,0.33398438\n");
  EXPECT_EQ(CsvOf<int32_t>(v1::DTYPE_INT32, {1000000}), "1000000\n");
  EXPECT_EQ(CsvOf<int64_t>(v1::DTYPE_INT64, {-9007199254740993}),
            "-9007199254740993\n");
}

TEST(CsvTest, Float32ReadsBackDirectlyOrByWayOfADouble) {
  std::vector<float> values = {7.038531e-26F};  // A double misreads this text.
  std::mt19937 random(1);
  while (values.size() < 40000) {
    values.push_back(std::bit_cast<float, uint32_t>(random() % 0x7F800000));
  }
  const std::vector<std::string> fields =
      absl::StrSplit(CsvOf(v1::DTYPE_FLOAT32, values), ',');
  ASSERT_EQ(fields.size(), values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    const char* const text = fields[i].c_str();
    ASSERT_EQ(std::strtof(text, nullptr), values[i]);
    ASSERT_EQ(static_cast<float>(std::strtod(text, nullptr)), values[i]);
  }
}

}  // namespace
}  // namespace posenc
