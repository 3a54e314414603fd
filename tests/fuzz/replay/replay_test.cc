// Runs the fuzz targets with no fuzzer. A target aborts on a broken promise.

#include <filesystem>

#include "core/base/limits.h"
#include "core/formats/io/file.h"
#include "tests/fuzz/target.h"
#include "tests/support/matchers.h"

namespace posenc::fuzz {
namespace {

TEST(FuzzTest, EverySeedIsAccepted) {
  for (const Target& target : AllTargets()) {
    const std::vector<std::string> seeds = target.seeds();
    EXPECT_GT(seeds.size(), 10) << target.name;
    for (const std::string& seed : seeds) {
      EXPECT_TRUE(target.run(seed)) << ::testing::PrintToString(seed);
    }
  }
}

TEST(FuzzTest, EveryFindingStaysMended) {
  std::map<std::string, Target> targets;
  for (const Target& target : AllTargets()) targets[target.name] = target;
  int replayed = 0;
  for (const auto& entry :
       std::filesystem::recursive_directory_iterator(POSENC_FUZZ_FINDINGS)) {
    if (entry.is_directory()) continue;
    std::cout << entry.path() << std::endl;  // An abort leaves no other trace.
    targets.at(entry.path().parent_path().filename())
        .run(ValueOf(ReadWholeFile(entry.path(), kMiB)));
    ++replayed;
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace posenc::fuzz
