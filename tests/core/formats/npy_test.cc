#include "core/formats/npy.h"

#include <algorithm>
#include <limits>

#include "core/tensor/tensor_info.h"
#include "tests/core/formats/file_bytes.h"

namespace posenc {
namespace {

using ::testing::ElementsAre;

std::string SixFloats() { return Raw<float>({1, 2, 3, 4, 5, 6}); }

void ExpectTwoByThree(const std::string& file) {
  SCOPED_TRACE(file.substr(0, 100));
  const absl::StatusOr<Tensor> tensor = ReadAsFile(file);
  ASSERT_OK(tensor);
  EXPECT_EQ(FormatTensorInfo(tensor->info()), "float32 [2, 3]");
  EXPECT_THAT(tensor->values<float>(), ElementsAre(1, 2, 3, 4, 5, 6));
}

TEST(NpyTest, AcceptsAnySpellingOfTheDict) {
  for (const char* dict : {
           "{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }  \n",
           "{'shape':(2,3),'fortran_order':False,'descr':'<f4'}",
           R"({"descr": "<f4", "fortran_order": False, "shape": (2, 3,),})",
           "{u'descr': u'<f4', u'fortran_order': False, u'shape': (2L, 3L)}",
           " {\n'descr' : '<f4' ,\t'fortran_order': False, 'shape': ( 2 , 3 )}",
       }) {
    ExpectTwoByThree(NpyBytes(dict, SixFloats()));
  }
}

TEST(NpyTest, AcceptsAnySpellingOfTheDtype) {
  for (const char* descr : {"=f4", "|f4", "f4", "<f", "float32", "single"}) {
    ExpectTwoByThree(NpyBytes(NpyDict(descr, "(2, 3)"), SixFloats()));
  }
}

TEST(NpyTest, AcceptsEveryVersionLongPaddingAndTrailingBytes) {
  const std::string dict = NpyDict("<f4", "(2, 3)");
  ExpectTwoByThree(NpyBytes(dict, SixFloats() + "more"));
  ExpectTwoByThree(NpyBytes(dict + std::string(70000, ' '), SixFloats(), 2));
  ExpectTwoByThree(NpyBytes(dict, SixFloats(), 3));
}

TEST(NpyTest, AcceptsScalarsVectorsAndEmptyArrays) {
  for (const auto& [shape, info] : {std::pair{"()", "float32 []"},
                                    {"(6,)", "float32 [6]"},
                                    {"(0, 512)", "float32 [0, 512]"}}) {
    const std::string file =
        NpyBytes(NpyDict("<f4", shape, "True"), SixFloats());
    EXPECT_EQ(FormatTensorInfo(ValueOf(ReadAsFile(file)).info()), info);
  }
}

TEST(NpyTest, FortranOrderAndBigEndianAreOrdinaryInput) {
  ExpectTwoByThree(NpyBytes(NpyDict("<f4", "(2, 3)", "True"),
                            Raw<float>({1, 4, 2, 5, 3, 6})));
  // Reversing all the bytes reverses both the elements and each one's bytes.
  std::string data = Raw<float>({6, 3, 5, 2, 4, 1});
  std::reverse(data.begin(), data.end());
  ExpectTwoByThree(NpyBytes(NpyDict(">f4", "(2, 3)", "True"), data));
}

// Reads {0, lowest, highest} of `Stored` from its second element on.
template <typename Stored, typename Wide>
void ExpectWidened(const std::string& code, Wide lowest, Wide highest) {
  const TempDir dir;
  std::string data = Raw<Stored>(
      {0, static_cast<Stored>(lowest), static_cast<Stored>(highest)});
  for (const char* order : {"<", ">"}) {
    const auto source = ValueOf(OpenTensorFile(
        dir.Write("x", NpyBytes(NpyDict(order + code, "(3,)"), data))));
    EXPECT_EQ(source->info().dtype(),
              sizeof(Wide) == 4 ? v1::DTYPE_INT32 : v1::DTYPE_INT64);
    std::vector<Wide> values(2);
    ASSERT_OK(source->Read(sizeof(Wide), AsMutableBytes(values)));
    EXPECT_THAT(values, ElementsAre(lowest, highest)) << order << code;
    for (auto at = data.begin(); at != data.end(); at += sizeof(Stored)) {
      std::reverse(at, at + sizeof(Stored));
    }
  }
}

TEST(NpyTest, SmallAndUnsignedIntegersAreWidened) {
  ExpectWidened<int8_t, int32_t>("i1", -128, 127);
  ExpectWidened<int16_t, int32_t>("i2", -32768, 32767);
  ExpectWidened<uint8_t, int32_t>("u1", 1, 255);
  ExpectWidened<uint16_t, int32_t>("u2", 1, 65535);
  ExpectWidened<uint32_t, int64_t>("u4", 1, 4294967295);
  ExpectWidened<uint64_t, int64_t>("u8", 1,
                                   std::numeric_limits<int64_t>::max());
  const std::string mask =
      NpyBytes(NpyDict("|b1", "(3,)"), Raw<uint8_t>({0, 1, 255}));
  EXPECT_THAT(ValueOf(ReadAsFile(mask)).values<int32_t>(),
              ElementsAre(0, 1, 1));
  EXPECT_THAT(ReadAsFile(NpyBytes(NpyDict("<u8", "()"),
                                  Raw<uint64_t>({uint64_t{1} << 63}))),
              IsInvalid("input", "9223372036854775808", "int64"));
}

TEST(NpyTest, OtherDtypesAreRefusedByNameWithTheMend) {
  for (const auto& [descr, name, mend] : {
           std::tuple{"|O", "pickle", "allow_pickle=True"},
           {"<V2", "bfloat16", ".safetensors"},
           {"|V2", "bfloat16", ".safetensors"},
           {"<V1", "float8", "astype"},
           {"<f1", "float8", "astype"},
           {"<f16", "longdouble", "astype"},
           {"<c8", "complex", "x.real"},
           {"<U5", "string", "numbers"},
           {"|S5", "string", "numbers"},
           {"<M8[ns]", "datetime", "astype"},
           {"|V7", "not one", "astype"},
           {"", "not one", "astype"},
       }) {
    EXPECT_THAT(ReadAsFile(NpyBytes(NpyDict(descr, "(0,)"))),
                IsInvalid("input", descr, name, mend));
  }
  EXPECT_THAT(ReadAsFile(NpyBytes("{'descr': [('a', '<f4')], 'shape': ()}")),
              IsInvalid("structured", "x['field']"));
}

TEST(NpyTest, ABadShapeIsRefused) {
  std::string many_axes = "(";
  for (int i = 0; i < 65; ++i) many_axes += "1,";
  for (const auto& [shape, fault] : {
           std::pair<std::string, std::string>{"(-1, 2)", "negative"},
           {"[2, 3]", "tuple"},
           {"6", "tuple"},
           {"(6)", "tuple"},
           {"(2 3)", "comma"},
           {"(2.0, 3)", "comma"},
           {"((2,), 3)", "a length"},
           {"(9223372036854775808,)", "below 2^63"},
           {"(4294967296, 4294967296)", "more than 2^63"},
           {"(1000000000, 1000000)", "truncated"},
           {many_axes + ")", "64 axes"},
       }) {
    EXPECT_THAT(ReadAsFile(NpyBytes(NpyDict("<f4", shape), SixFloats())),
                IsInvalid(fault))
        << shape;
  }
}

TEST(NpyTest, ABadHeaderIsRefused) {
  for (const auto& [dict, fault] : {
           std::pair{"{'fortran_order': False, 'shape': ()}", "key 'descr',"},
           {"{'descr': 'f4', 'shape': ()}", "key 'fortran_order'"},
           {"{'descr': 'f4', 'fortran_order': False}", "key 'shape'"},
           {"{'descr': 'f4', 'extra': 1}", "'extra'"},
           {"{'fortran_order': 0}", "True or False"},
           {"{'descr': 'f4", "a string"},
           {"{} {}", "after the dict"},
       }) {
    EXPECT_THAT(ReadAsFile(NpyBytes(dict)), IsInvalid("damaged", fault));
  }
  EXPECT_THAT(ReadAsFile(NpyBytes("{}", "", 4)), IsInvalid("version is 4.0"));
  EXPECT_THAT(ReadAsFile(NpyBytes(std::string(1 << 20, ' '), "", 2)),
              IsInvalid("limit of 1 MiB"));
}

TEST(NpyTest, AFileCutAnywhereIsCalledTruncated) {
  const std::string file = NpyBytes(NpyDict("<f4", "(2, 3)"), SixFloats());
  for (size_t size = 1; size < file.size(); ++size) {
    EXPECT_THAT(ReadAsFile(file.substr(0, size)),
                IsInvalid("input", "truncated"));
  }
}

TEST(NpyTest, AWrittenHeaderEndsInANewlineAtAMultipleOf64Bytes) {
  const std::string dict =
      "{'descr': '<f2', 'fortran_order': False, 'shape': (50,), }";
  EXPECT_EQ(ValueOf(BuildNpyHeader(MakeTensorInfo(v1::DTYPE_FLOAT16, {50}))),
            NpyBytes(dict + std::string(117 - dict.size(), ' ') + "\n"));
  EXPECT_THAT(BuildNpyHeader(
                  MakeTensorInfo(v1::DTYPE_INT32, std::vector<int64_t>(65, 1))),
              IsInvalid("65 axes"));
}

}  // namespace
}  // namespace posenc
