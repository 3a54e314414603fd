#include "core/formats/tensor_file.h"

#include <filesystem>

#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/core/formats/file_bytes.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

const v1::TensorInfo& TwoFloats() {
  static const v1::TensorInfo info = MakeTensorInfo(v1::DTYPE_FLOAT32, {2});
  return info;
}

TEST(TensorFileTest, EveryDtypeAndShapeReadsBackAsWritten) {
  const TempDir dir;
  for (const char* name : {"x.npy", "x.NPY", "x.SafeTensors"}) {
    for (const v1::Dtype dtype :
         {v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT16, v1::DTYPE_BFLOAT16,
          v1::DTYPE_FLOAT64, v1::DTYPE_INT32, v1::DTYPE_INT64}) {
      if (dtype == v1::DTYPE_BFLOAT16 && name[2] != 'S') continue;
      for (const std::vector<int64_t>& shape :
           {std::vector<int64_t>{}, {5}, {0, 4}, {2, 3, 4}}) {
        const v1::TensorInfo info = MakeTensorInfo(dtype, shape);
        std::string data;
        while (std::ssize(data) < *ByteSize(info)) {
          data += static_cast<char>(7 * data.size());
        }
        auto writer = ValueOf(TensorFileWriter::Create(dir.Path(name)));
        ASSERT_OK(writer->Begin(info));
        for (size_t i = 0; i < data.size(); i += DtypeSize(dtype)) {
          ASSERT_OK(writer->Append(AsBytes(data).subspan(i, DtypeSize(dtype))));
        }
        ASSERT_OK(writer->Commit());

        const Tensor tensor = ValueOf(ReadAsFile(dir.Read(name)));
        EXPECT_EQ(FormatTensorInfo(tensor.info()), FormatTensorInfo(info));
        EXPECT_EQ(AsText(tensor.bytes()), data);
      }
    }
  }
}

TEST(TensorFileTest, SafetensorsGetsTheNameAndMetadata) {
  const TempDir dir;
  auto writer = ValueOf(TensorFileWriter::Create(
      dir.Path("x.safetensors"),
      {.tensor_name = "pe", .metadata = {{"a", "1"}, {"b", "\"2\""}}}));
  ASSERT_OK(writer->Begin(TwoFloats()));
  ASSERT_OK(writer->Append(AsBytes(Raw<float>({1, 2}))));
  ASSERT_OK(writer->Commit());
  EXPECT_EQ(dir.Read("x.safetensors"),
            SafetensorsBytes(
                R"({"__metadata__":{"a":"1","b":"\"2\""},)"
                R"("pe":{"data_offsets":[0,8],"dtype":"F32","shape":[2]}}    )",
                Raw<float>({1, 2})));
}

TEST(TensorFileTest, ABadOutputPathFailsAtOnce) {
  const TempDir dir;
  std::filesystem::create_directory(dir.Path("folder.npy"));
  EXPECT_THAT(TensorFileWriter::Create(dir.Path("x.txt")).status(),
              IsInvalid("x.txt", ".npy, .safetensors or .csv"));
  EXPECT_THAT(TensorFileWriter::Create(dir.Path("folder.npy")).status(),
              IsInvalid("folder.npy", "is a directory"));
  EXPECT_THAT(TensorFileWriter::Create(dir.Path("none/x.npy")).status(),
              Fails(absl::StatusCode::kNotFound, "none", "create it"));
  EXPECT_THAT(dir.List(), ElementsAre("folder.npy"));
}

TEST(TensorFileTest, Bfloat16InNpyIsRefusedWithAdvice) {
  const TempDir dir;
  const auto advice = IsInvalid("x.npy", "bfloat16", ".safetensors");
  auto writer = ValueOf(TensorFileWriter::Create(dir.Path("x.npy")));
  EXPECT_THAT(writer->Begin(MakeTensorInfo(v1::DTYPE_BFLOAT16, {0})), advice);
  EXPECT_THAT(writer->Commit(), advice);
  writer.reset();
  EXPECT_THAT(dir.List(), IsEmpty());
}

TEST(TensorFileTest, AWrongNumberOfBytesLeavesTheOldFile) {
  const TempDir dir;
  const std::string path = dir.Write("x.csv", "old");
  for (const auto& [size, fault] : {std::pair{4, "last 4 bytes did not arrive"},
                                    {6, "part of an element"},
                                    {12, "more bytes"}}) {
    auto writer = ValueOf(TensorFileWriter::Create(path));
    ASSERT_OK(writer->Begin(TwoFloats()));
    writer->Append(AsBytes(std::string(size, '\0'))).IgnoreError();
    EXPECT_THAT(writer->Commit(),
                Fails(absl::StatusCode::kFailedPrecondition, "x.csv", fault));
  }
  EXPECT_EQ(dir.Read("x.csv"), "old");
  EXPECT_THAT(dir.List(), ElementsAre("x.csv"));
}

TEST(TensorFileTest, CallsOutOfOrderFail) {
  const TempDir dir;
  const auto create = [&] {
    return ValueOf(TensorFileWriter::Create(dir.Path("x.safetensors")));
  };
  constexpr auto kCode = absl::StatusCode::kFailedPrecondition;
  EXPECT_THAT(create()->Commit(), Fails(kCode, "no tensor"));
  EXPECT_THAT(create()->Append({}), Fails(kCode, "before Begin"));
  auto writer = create();
  ASSERT_OK(writer->Begin(MakeTensorInfo(v1::DTYPE_INT32, {0})));
  EXPECT_THAT(writer->Begin(TwoFloats()), Fails(kCode, "twice"));
}

TEST(TensorFileTest, TheOutputMayReplaceAnOpenInput) {
  const TempDir dir;
  const std::string path =
      dir.Write("x.npy", NpyBytes(NpyDict("<f4", "(2,)"), Raw<float>({1, 2})));
  const auto input = ValueOf(OpenTensorFile(path));
  auto writer = ValueOf(TensorFileWriter::Create(path));
  ASSERT_OK(writer->Begin(TwoFloats()));
  ASSERT_OK(writer->Append(AsBytes(Raw<float>({3, 4}))));
  ASSERT_OK(writer->Commit());
  EXPECT_THAT(ValueOf(Tensor::ReadFrom(*input)).values<float>(),
              ElementsAre(1, 2));
  EXPECT_THAT(ValueOf(ReadAsFile(dir.Read("x.npy"))).values<float>(),
              ElementsAre(3, 4));
}

TEST(TensorFileTest, AnInputThatShrinksGivesAnError) {
  const TempDir dir;
  for (const char* fortran_order : {"False", "True"}) {
    const std::string content = NpyBytes(
        NpyDict("<f4", "(2, 2)", fortran_order), Raw<float>({1, 2, 3, 4}));
    const auto input = ValueOf(OpenTensorFile(dir.Write("x.npy", content)));
    std::filesystem::resize_file(dir.Path("x.npy"), content.size() - 1);
    EXPECT_THAT(Tensor::ReadFrom(*input),
                Fails(absl::StatusCode::kDataLoss, "x.npy", "shrank"));
  }
}

}  // namespace
}  // namespace posenc
