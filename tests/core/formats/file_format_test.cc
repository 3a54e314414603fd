#include "core/formats/file_format.h"

#include <numeric>

#include "tests/core/formats/file_bytes.h"
#include "tests/core/formats/io/pipe.h"

namespace posenc {
namespace {

std::string ZipStartingWith(const std::string& name) {
  return "PK\x03\x04" + std::string(26, '\0') + name;
}

TEST(FileFormatTest, OtherFilesAreRefusedByNameWithAdvice) {
  EXPECT_THAT(ReadAsFile(""), IsInvalid("input", "is empty"));
  EXPECT_THAT(ReadAsFile("version https://git-lfs.github.com/spec/v1\n"),
              IsInvalid("input", "Git LFS pointer", "git lfs pull"));
  for (const char* pickle : {"\x80\x04\x95", "\x80\x02}", "cnumpy.core\n"}) {
    EXPECT_THAT(ReadAsFile(pickle + std::string(20, '\0')),
                IsInvalid("input", "is a pickle", "pickle.load("));
  }
  EXPECT_THAT(ReadAsFile(ZipStartingWith("model/data.pkl")),
              IsInvalid("input", "torch.save", "weights_only=True"));
  EXPECT_THAT(ReadAsFile("\x80\x02\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8"),
              IsInvalid("torch.save"));
  EXPECT_THAT(ReadAsFile("\x1f\x8b\x08"), IsInvalid("gunzip"));
  EXPECT_THAT(ReadAsFile(Raw<float>({0, 1, 0, 1})),
              IsInvalid("numpy.save", "--shape and --dtype"));
}

TEST(FileFormatTest, ADirectoryOrAMissingFileIsNamed) {
  const TempDir dir;
  EXPECT_THAT(OpenTensorFile(dir.path()).status(),
              IsInvalid(dir.path().string(), "is a directory"));
  EXPECT_THAT(OpenTensorFile(dir.Path("none.npy")).status(),
              Fails(absl::StatusCode::kNotFound, "none.npy"));
}

TEST(FileFormatTest, AHeaderLengthMayLookLikeAnotherSignature) {
  // These lengths begin as a pickle, a zip archive and a gzip file do.
  for (const uint64_t length : {0x0280, 0x04034B50, 0x8B1F}) {
    EXPECT_EQ(ValueOf(DetectFormat(Raw<uint64_t>({length}) + "{")),
              FileFormat::kSafetensors);
  }
}

TEST(FileFormatTest, RawValuesAreNotTakenForUtf16) {
  // As UTF-16 with no byte-order mark, these would be "1,2".
  EXPECT_EQ(ValueOf(DetectFormat(Raw<uint16_t>({49, 44, 50}), true)),
            FileFormat::kRaw);
}

TEST(FileFormatTest, APipeReadsLikeAFile) {
  std::vector<int32_t> values(50000);
  std::iota(values.begin(), values.end(), 0);
  for (
      const std::string& content :
      {NpyBytes(NpyDict("<i4", "(50000,)"), Raw(values)),
       SafetensorsBytes(
           R"({"x":{"dtype":"I32","shape":[50000],"data_offsets":[0,200000]}})",
           Raw(values))}) {
    const auto source = ValueOf(OpenTensorFile(Pipe(content).path()));
    EXPECT_EQ(AsText(ValueOf(Tensor::ReadFrom(*source)).bytes()), Raw(values));
    EXPECT_THAT(OpenTensorFile(Pipe(content.substr(0, 999)).path()).status(),
                IsInvalid("/dev/fd/", "truncated"));
  }
}

TEST(FileFormatTest, EndlessInputOfAnotherKindIsRefused) {
  EXPECT_THAT(OpenTensorFile("/dev/zero").status(), IsInvalid("not a .npy"));
}

}  // namespace
}  // namespace posenc
