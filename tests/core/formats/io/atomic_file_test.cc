#include "core/formats/io/atomic_file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <filesystem>

#include "core/base/status.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

namespace fs = std::filesystem;
using ::testing::ElementsAre;
using ::testing::ExitedWithCode;

class AtomicFileTest : public ::testing::TestWithParam<AtomicFile::Staging> {
 protected:
  absl::StatusOr<std::unique_ptr<AtomicFile>> Start(const std::string& name) {
    POSENC_ASSIGN_OR_RETURN(auto file,
                            AtomicFile::Create(dir.Path(name), GetParam()));
    POSENC_RETURN_IF_ERROR(file->Append(AsBytes(std::string("ne"))));
    POSENC_RETURN_IF_ERROR(file->Append(AsBytes(std::string("w"))));
    return file;
  }

  absl::Status Write(const std::string& name) {
    POSENC_ASSIGN_OR_RETURN(const auto file, Start(name));
    return file->Commit();
  }

  fs::perms ModeOf(const std::string& name) {
    return fs::status(dir.Path(name)).permissions();
  }

  // Ends a death test's child, showing why `name` is closed to a plain user.
  void WriteWithoutPrivileges(const std::string& name) {
    constexpr uid_t kNobody = 65534;
    if (geteuid() == 0 && setuid(kNobody) != 0) _exit(1);
    std::cerr << Start(name).status();
    _exit(0);
  }

  const TempDir dir;
};

using AtomicFileDeathTest = AtomicFileTest;

TEST_P(AtomicFileTest, TheFileAppearsOnCommit) {
  const auto file = ValueOf(Start("x"));
  EXPECT_FALSE(fs::exists(dir.Path("x")));
  ASSERT_OK(file->Commit());
  EXPECT_EQ(dir.Read("x"), "new");
  EXPECT_THAT(dir.List(), ElementsAre("x"));
  EXPECT_THAT(file->Append(AsBytes(std::string("more"))),
              Fails(absl::StatusCode::kFailedPrecondition, "committed"));
}

TEST_P(AtomicFileTest, OnlyCommitReplacesAFile) {
  dir.Write("x", "the old one");
  ASSERT_OK(Start("x"));
  EXPECT_EQ(dir.Read("x"), "the old one");
  ASSERT_OK(Write("x"));
  EXPECT_EQ(dir.Read("x"), "new");
  EXPECT_THAT(dir.List(), ElementsAre("x"));
}

TEST_P(AtomicFileTest, ANewFileFollowsTheUmaskAndAnOldOneKeepsItsMode) {
  fs::permissions(dir.Write("old", ""), fs::perms{0666});
  const mode_t before = umask(027);
  EXPECT_OK(Write("new"));
  EXPECT_OK(Write("old"));
  umask(before);
  EXPECT_EQ(ModeOf("new"), fs::perms{0640});
  EXPECT_EQ(ModeOf("old"), fs::perms{0666});
}

TEST_P(AtomicFileTest, WritesThroughLinksEvenToAMissingFile) {
  fs::create_directory(dir.Path("sub"));
  fs::create_symlink("sub/second", dir.Path("first"));
  fs::create_symlink("../target", dir.Path("sub/second"));
  for (int round = 0; round < 2; ++round) {
    ASSERT_OK(Write("first"));
    EXPECT_EQ(dir.Read("target"), "new");
    EXPECT_TRUE(fs::is_symlink(dir.Path("first")));
    dir.Write("target", "old");
  }
  fs::create_symlink("loop", dir.Path("loop"));
  EXPECT_THAT(Write("loop"), IsInvalid("form a loop"));
}

TEST_P(AtomicFileTest, NeverReplacesWhatIsNotARegularFile) {
  const auto started_earlier = ValueOf(Start("fifo"));
  ASSERT_EQ(mkfifo(dir.Path("fifo").c_str(), 0600), 0);
  EXPECT_THAT(Start("fifo").status(), IsInvalid("fifo", "pipe"));
  EXPECT_THAT(started_earlier->Commit(), IsInvalid("fifo", "pipe"));
  EXPECT_TRUE(fs::is_fifo(dir.Path("fifo")));
  EXPECT_THAT(Start(".").status(), IsInvalid("is a directory"));
  EXPECT_THAT(Start("none/").status(), Fails(absl::StatusCode::kNotFound));
}

TEST_P(AtomicFileTest, TakesTheLongestName) {
  const std::string name(pathconf(dir.path().c_str(), _PC_NAME_MAX), 'n');
  dir.Write(name, "old");
  ASSERT_OK(Write(name));
  EXPECT_EQ(dir.Read(name), "new");
  EXPECT_THAT(Start(name + "n").status(), IsInvalid("too long"));
}

TEST_P(AtomicFileDeathTest, AFailedWriteCannotBeCommitted) {
  dir.Write("x", "old");
  const auto write_past_the_limit = [&] {
    constexpr rlimit kLimit = {1000, 1000};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &kLimit);
    const auto file = ValueOf(Start("x"));
    file->Append(AsBytes(std::string(2000, 'x'))).IgnoreError();
    std::cerr << file->Commit();
  };
  EXPECT_EXIT((write_past_the_limit(), _exit(0)), ExitedWithCode(0),
              "RESOURCE_EXHAUSTED: cannot write .*too large");
  EXPECT_EQ(dir.Read("x"), "old");
  EXPECT_THAT(dir.List(), ElementsAre("x"));
}

TEST_P(AtomicFileDeathTest, WriteProtectionIsRespectedAtOnce) {
  fs::permissions(dir.path(), fs::perms{0555});
  EXPECT_EXIT(WriteWithoutPrivileges("x"), ExitedWithCode(0),
              "PERMISSION_DENIED");
  fs::permissions(dir.path(), fs::perms{0777});
  fs::permissions(dir.Write("x", "old"), fs::perms{0444});
  EXPECT_EXIT(WriteWithoutPrivileges("x"), ExitedWithCode(0),
              "PERMISSION_DENIED");
}

TEST_P(AtomicFileDeathTest, AKilledWriterLeavesTheOldFile) {
  dir.Write("x", "old");
  EXPECT_EXIT(
      {
        const auto file = ValueOf(Start("x"));
        raise(SIGKILL);
      },
      ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(dir.Read("x"), "old");

  const File unnamed(open(dir.path().c_str(), O_TMPFILE | O_WRONLY, 0600), "");
  if (unnamed.descriptor() < 0) {
    GTEST_SKIP() << "Debris is not checked: there is no O_TMPFILE here.";
  }
  EXPECT_EQ(dir.List().size(),
            GetParam() == AtomicFile::Staging::kUnnamed ? 1 : 2);
}

const auto kStagings = ::testing::Values(AtomicFile::Staging::kUnnamed,
                                         AtomicFile::Staging::kNamed);
INSTANTIATE_TEST_SUITE_P(EachStaging, AtomicFileTest, kStagings);
INSTANTIATE_TEST_SUITE_P(EachStaging, AtomicFileDeathTest, kStagings);

}  // namespace
}  // namespace posenc
