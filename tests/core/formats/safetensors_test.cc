#include "core/formats/safetensors.h"

#include <filesystem>
#include <fstream>

#include "core/tensor/tensor_info.h"
#include "tests/core/formats/file_bytes.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;
using ::testing::FieldsAre;
using ::testing::Pair;

std::string Entry(const std::string& name, const std::string& dtype = "F32",
                  const std::string& shape = "[2]",
                  const std::string& offsets = "[0,8]") {
  return absl::StrCat("\"", name, R"(":{"dtype":")", dtype, R"(","shape":)",
                      shape, R"(,"data_offsets":)", offsets, "}");
}

std::string Object(const std::string& members) { return "{" + members + "}"; }

// Reads a file with `json` and eight bytes of data.
absl::StatusOr<Tensor> ReadWithHeader(const std::string& json,
                                      const std::string& name = "") {
  return ReadAsFile(SafetensorsBytes(json, Raw<float>({1, 2})), name);
}

TEST(SafetensorsTest, AcceptsWhatOtherWritersProduce) {
  for (const std::string& json : std::vector<std::string>{
           Object(Entry("x")),
           Object(Entry("x")) + " ",
           " \n" + Object(Entry("x")) + "\r\n\t",
           Object(Entry("")),
           Object(R"("__metadata__":null,)" + Entry("x")),
           Object(Entry("x") + R"(,"__metadata__":{})"),
           R"({"x":{"data_offsets":[0,8],"shape":[2],"dtype":"F32"}})",
           R"({"x":{"a":[-1.5,{"shape":[7]},null,[true]],"dtype":"F32",
                    "b":{"dtype":1},"shape":[2],"data_offsets":[0,8],"c":""}})",
       }) {
    const absl::StatusOr<Tensor> tensor = ReadWithHeader(json);
    ASSERT_OK(tensor) << json;
    EXPECT_EQ(FormatTensorInfo(tensor->info()), "float32 [2]");
    EXPECT_THAT(tensor->values<float>(), ElementsAre(1, 2));
  }
}

TEST(SafetensorsTest, NanAndInfinityKeepTheirBits) {
  const std::string data = Raw<uint32_t>({0x7FA00001, 0xFF800000});
  const Tensor tensor =
      ValueOf(ReadAsFile(SafetensorsBytes(Object(Entry("x")), data)));
  EXPECT_EQ(AsText(tensor.bytes()), data);
}

TEST(SafetensorsTest, AcceptsScalarsAndEmptyTensorsThatShareAnOffset) {
  const std::string json =
      Object(Entry("a", "I64", "[]") + "," + Entry("b", "F16", "[0]", "[0,0]") +
             "," + Entry("c", "BF16", "[3,0]", "[0,0]"));
  EXPECT_EQ(FormatTensorInfo(ValueOf(ReadWithHeader(json, "a")).info()),
            "int64 []");
  EXPECT_EQ(FormatTensorInfo(ValueOf(ReadWithHeader(json, "c")).info()),
            "bfloat16 [3, 0]");
}

TEST(SafetensorsTest, AFileWithNoTensorsOpensButHasNothingToRead) {
  const TempDir dir;
  const std::string path = dir.Write("x", SafetensorsBytes("{}"));
  EXPECT_TRUE(ValueOf(SafetensorsFile::Open(path)).entries().empty());
  EXPECT_THAT(OpenTensorFile(path).status(), IsInvalid("no tensors"));
}

TEST(SafetensorsTest, ListsEveryTensorAndReadsOneAmongUnsupportedOnes) {
  const TempDir dir;
  const std::string json = Object(absl::StrCat(
      Entry("mask", "BOOL", "[2]", "[16,18]"), R"(,"__metadata__":{"k":"é"},)",
      Entry("a", "F4", "[2,2]", "[0,2]"), ",",
      Entry("b", "F6_E2M3", "[4]", "[2,5]"), ",",
      Entry("c", "F8_E4M3", "[2]", "[5,7]"), ",",
      Entry("d", "C64", "[1]", "[7,15]"), ",",
      Entry("e", "NEWER", "[9]", "[15,16]")));
  const SafetensorsFile file = ValueOf(SafetensorsFile::Open(
      dir.Write("x", SafetensorsBytes(json, std::string(17, '\0') + '\1'))));

  ASSERT_EQ(file.entries().size(), 6);
  EXPECT_THAT(file.entries()[0], FieldsAre("a", "F4", ElementsAre(2, 2), 0, 2));
  EXPECT_EQ(file.Find("mask"), &file.entries().back());
  EXPECT_THAT(file.metadata(), ElementsAre(Pair("k", "é")));
  EXPECT_THAT(ValueOf(Tensor::ReadFrom(*ValueOf(file.OpenTensor("mask"))))
                  .values<int32_t>(),
              ElementsAre(0, 1));
  EXPECT_THAT(file.OpenTensor("c").status(), IsInvalid("float8", "x.float()"));
  EXPECT_THAT(file.OpenTensor("d").status(), IsInvalid("complex", "x.real"));
  EXPECT_THAT(file.OpenTensor("e").status(), IsInvalid("NEWER", "float32"));
}

TEST(SafetensorsTest, ReadsATensorThatLiesPastFourGibibytes) {
  const TempDir dir;
  const std::string header = SafetensorsBytes(
      Object(Entry("big", "U8", "[5000000000]", "[0,5000000000]") + "," +
             Entry("x", "F32", "[2]", "[5000000000,5000000008]")));
  const std::string path = dir.Write("x", header);
  std::filesystem::resize_file(path, header.size() + 5000000000);  // A hole.
  std::ofstream(path, std::ios::app) << Raw<float>({1, 2});
  EXPECT_THAT(ValueOf(Tensor::ReadFrom(*ValueOf(OpenTensorFile(path, "x"))))
                  .values<float>(),
              ElementsAre(1, 2));
}

TEST(SafetensorsTest, SeveralTensorsAreListedWithinBounds) {
  std::string members = Entry("last");
  for (int i = 0; i < 1000; ++i) {
    members += "," + Entry(absl::StrCat("layer.", i), "F32", "[0,3]", "[0,0]");
  }
  const absl::Status unchosen = ReadWithHeader(Object(members)).status();
  EXPECT_THAT(unchosen, IsInvalid("input", "1001 tensors", "\"layer.0\" [0, 3]",
                                  " more", "--tensor"));
  EXPECT_LT(unchosen.message().size(), 2000);
  EXPECT_THAT(ReadWithHeader(Object(members), "wpe"),
              Fails(absl::StatusCode::kNotFound, "\"wpe\"", "layer.0"));
}

TEST(SafetensorsTest, AMalformedHeaderIsRefused) {
  const std::string sound = Object(Entry("x"));
  for (const auto& [json, fault] : {
           std::pair<std::string, std::string>{sound + '\0', "NUL"},
           {"\xEF\xBB\xBF" + sound, "byte-order mark"},
           {sound + "x", "not JSON"},
           {Object(Entry("\xff")), "UTF-8"},
           {" []", "not a JSON object"},
           {R"({"x":null})", "\"x\" is not a JSON object"},
           {Object(Entry("x") + "," + Entry("x")), "\"x\" appears twice"},
           {R"({"x":{"shape":[],"shape":[]}})", "\"shape\" appears twice"},
           {R"({"__metadata__":{"k":"","k":""}})", "\"k\" appears twice"},
           {R"({"__metadata__":{"k":1}})", "not a string"},
           {R"({"__metadata__":{"k":{}}})", "not a string"},
           {R"({"x":{"shape":[2],"data_offsets":[0,8]}})", "needs a dtype"},
           {R"({"x":{"dtype":"F32","data_offsets":[0,8]}})", "needs a shape"},
           {Object(Entry("x", "F32", "[2]", "[0,8,8]")), "two data_offsets"},
           {Object(Entry("x", "f32")), "capitals"},
           {Object(Entry("x", "F32", "[2,1.0]")), "list of integers"},
           {Object(Entry("x", "F32", "[-2]")), "list of integers"},
           {Object(Entry("x", "F32", "[[2]]")), "list of integers"},
           {Object(Entry("x", "F32", "2")), "list of integers"},
           {Object(Entry("x", "F32", "[9223372036854775808]")), "2^63"},
           {R"({"x":{"y":)" + std::string(1000000, '['), "128 levels"},
       }) {
    EXPECT_THAT(ReadWithHeader(json), IsInvalid("input", "damaged", fault))
        << json.substr(0, 100);
  }
}

TEST(SafetensorsTest, TensorsMustFillTheDataExactly) {
  for (const auto& [members, fault] : {
           std::pair{Entry("x", "F32", "[1]", "[4,8]"), "a gap"},
           {Entry("x") + "," + Entry("y", "F32", "[1]", "[4,8]"), "an overlap"},
           {Entry("x", "F32", "[1]", "[0,4]"), "4 bytes of data, but 8 follow"},
           {Entry("x", "F32", "[3]", "[0,12]"), "truncated"},
           {Entry("x", "F32", "[3]"), "takes 12"},
           {Entry("x", "F4", "[17]"), "takes 8.5"},
           {Entry("x", "F32", "[2]", "[8,0]"), "before its start"},
           // Modulo 2^64, this shape takes the eight bytes that it spans.
           {Entry("x", "F32", "[4611686018427387906]"), "too large"},
       }) {
    EXPECT_THAT(ReadWithHeader(Object(members)), IsInvalid("input", fault));
  }
}

TEST(SafetensorsTest, AHeaderPastTheLimitIsRefusedUnread) {
  EXPECT_THAT(ReadAsFile(Raw<uint64_t>({100000001}) + "{}"),
              IsInvalid("limit of 100000000"));
  EXPECT_THAT(ParseSafetensorsHeader(std::string(9, '\xff'), 9).status(),
              IsInvalid("limit of 100000000"));
}

TEST(SafetensorsTest, AFileCutAfterItsFirstBraceIsCalledTruncated) {
  const std::string file = SafetensorsBytes(Object(Entry("x")), "12345678");
  for (size_t size = 9; size < file.size(); ++size) {
    EXPECT_THAT(ReadAsFile(file.substr(0, size)),
                IsInvalid("input", "truncated"));
  }
}

TEST(SafetensorsTest, ABuiltHeaderKeepsTheOrderAndAlignsTheData) {
  for (std::string value; value.size() < 8; value += 'v') {
    std::string json = absl::StrCat(
        R"({"__metadata__":{"k":")", value, R"("},)",
        R"("a":{"data_offsets":[16,22],"dtype":"BF16","shape":[1,3]},)",
        R"("z":{"data_offsets":[0,16],"dtype":"I64","shape":[2]}})");
    while (json.size() % 8 != 0) json += ' ';
    EXPECT_EQ(ValueOf(BuildSafetensorsHeader(
                  {{"z", MakeTensorInfo(v1::DTYPE_INT64, {2})},
                   {"a", MakeTensorInfo(v1::DTYPE_BFLOAT16, {1, 3})}},
                  {{"k", value}})),
              SafetensorsBytes(json));
  }
}

TEST(SafetensorsTest, AHeaderThatOthersWouldRefuseIsNotBuilt) {
  const v1::TensorInfo info = MakeTensorInfo(v1::DTYPE_FLOAT32, {1});
  EXPECT_THAT(BuildSafetensorsHeader({{"x", info}, {"x", info}}, {}),
              IsInvalid("\"x\" is taken"));
  EXPECT_THAT(BuildSafetensorsHeader({{"__metadata__", info}}, {}),
              IsInvalid("is taken"));
  EXPECT_THAT(BuildSafetensorsHeader({{"\xff", info}}, {}), IsInvalid("UTF-8"));
  EXPECT_THAT(BuildSafetensorsHeader({}, {{"k", "\xff"}}), IsInvalid("UTF-8"));
}

}  // namespace
}  // namespace posenc
