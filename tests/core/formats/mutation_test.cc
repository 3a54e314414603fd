// Damages sound files at random. Most useful under the asan preset, where
// --gtest_shuffle --gtest_repeat=N runs it with new seeds.

#include <random>

#include "absl/strings/str_split.h"
#include "core/formats/npy.h"
#include "core/formats/safetensors_header.h"
#include "tests/core/formats/file_bytes.h"

namespace posenc {
namespace {

std::string Mutate(std::string text, std::mt19937& random) {
  static const std::vector<std::string> tokens = absl::StrSplit(
      "0 1 -1 2, 1.0 4294967296 9223372036854775807 18446744073709551616 "
      "[ ] { } ( ) , : ' \" \\ null True \"x\":[{}], \"shape\":[], \xff",
      ' ');
  for (int edits = 1 + random() % 3; edits > 0 && !text.empty(); --edits) {
    const size_t at = random() % text.size();
    switch (random() % 4) {
      case 0:
        text[at] ^= 1 << random() % 8;
        break;
      case 1:
        text.erase(at, 1 + random() % 4);
        break;
      case 2:
        text.insert(at, text.substr(random() % text.size(), random() % 12));
        break;
      default:
        text.replace(at, random() % 2, tokens[random() % tokens.size()]);
    }
  }
  return text;
}

// Each mutant of `header` that `parse` accepts must read whole, or be refused
// for a reason other than its bytes being out of reach.
template <typename Wrap, typename Parse>
void ExpectMutantsAreSafe(const std::string& header, Wrap wrap, Parse parse) {
  std::mt19937 random(GTEST_FLAG_GET(shuffle)
                          ? ::testing::UnitTest::GetInstance()->random_seed()
                          : 1);
  int read_whole = 0;
  for (int round = 0; round < 20000; ++round) {
    const std::string file = round % 4 == 0 ? Mutate(wrap(header), random)
                                            : wrap(Mutate(header, random));
    absl::Status status = parse(file, file.size()).status();
    if (status.ok()) status = ReadAsFile(file, "a").status();
    read_whole += status.ok();
    ASSERT_TRUE(status.ok() || absl::IsInvalidArgument(status) ||
                absl::IsNotFound(status))
        << status << " for " << ::testing::PrintToString(file);
  }
  EXPECT_GT(read_whole, 20);
}

TEST(MutationTest, ADamagedNpyFileIsReadOrRefused) {
  ExpectMutantsAreSafe(
      NpyDict(">i2", "(2, 3, 4)", "True"),
      [](const std::string& dict) {
        return NpyBytes(dict, std::string(96, 'x'));
      },
      ParseNpyHeader);
}

TEST(MutationTest, ADamagedSafetensorsFileIsReadOrRefused) {
  ExpectMutantsAreSafe(
      R"({"__metadata__":{"k":"v"},)"
      R"("a":{"dtype":"U16","shape":[2,3],"data_offsets":[0,12],"y":[1,{}]},)"
      R"("b":{"dtype":"F4","shape":[0,5],"data_offsets":[12,12]}})",
      [](const std::string& json) {
        return SafetensorsBytes(json, std::string(12, 'x'));
      },
      ParseSafetensorsHeader);
}

}  // namespace
}  // namespace posenc
