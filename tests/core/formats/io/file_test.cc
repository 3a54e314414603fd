#include "core/formats/io/file.h"

#include <sys/socket.h>

#include <cerrno>

#include "core/formats/io/file_error.h"
#include "tests/core/formats/io/pipe.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

std::string Counting(size_t size) {
  std::string text;
  while (text.size() < size) text += std::to_string(text.size());
  return text.substr(0, size);
}

TEST(ReadWholeFileTest, ReadsFilesAndPipesUpToTheLimit) {
  const TempDir dir;
  for (const int size : {0, 1, 65536, 200001}) {
    const std::string content = Counting(size);
    EXPECT_EQ(ValueOf(ReadWholeFile(dir.Write("x", content), size)), content);
    EXPECT_EQ(ValueOf(ReadWholeFile(Pipe(content).path(), size)), content);
  }
}

TEST(ReadWholeFileTest, RefusesMoreThanTheLimit) {
  const TempDir dir;
  EXPECT_THAT(ReadWholeFile(dir.Write("big", Counting(1025)), 1024),
              IsInvalid("big", "limit of 1 KiB"));
  EXPECT_THAT(ReadWholeFile(Pipe(Counting(1025)).path(), 1024),
              IsInvalid("limit of 1 KiB"));
  EXPECT_THAT(ReadWholeFile("/dev/zero", 1024), IsInvalid("limit of 1 KiB"));
}

TEST(ReadWholeFileTest, NamesAMissingFileOrADirectory) {
  const TempDir dir;
  EXPECT_THAT(ReadWholeFile(dir.Path("no\nne"), 1),
              Fails(absl::StatusCode::kNotFound, "no\\x0ane", "no such file"));
  EXPECT_THAT(ReadWholeFile(dir.path(), 1), IsInvalid("is a directory"));
}

bool ReadsASocketAsStandardInput() {
  std::array<int, 2> ends;
  return socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) == 0 &&
         write(ends[1], "abc", 3) == 3 && close(ends[1]) == 0 &&
         dup2(ends[0], STDIN_FILENO) == STDIN_FILENO &&
         ValueOf(ReadWholeFile("/dev/stdin", 3)) == "abc";
}

TEST(ReadWholeFileDeathTest, StandardInputMayBeASocket) {
  EXPECT_EXIT(_exit(ReadsASocketAsStandardInput() ? 0 : 1),
              ::testing::ExitedWithCode(0), "");
}

TEST(FileTest, APipeBecomesSeekableWithWhatWasAlreadyRead) {
  const std::string content = Counting(200001);
  const Pipe pipe(content);
  File file = ValueOf(File::Open(pipe.path()));
  std::string start(10, '\0');
  ASSERT_EQ(ValueOf(file.Read(AsMutableBytes(start))), 10);
  const File copy = ValueOf(std::move(file).MakeSeekable(AsBytes(start)));

  std::string all(ValueOf(copy.Size()), '\0');
  ASSERT_OK(copy.ReadAt(0, AsMutableBytes(all)));
  EXPECT_EQ(all, content);
  EXPECT_EQ(copy.name(), '"' + pipe.path() + '"');
}

TEST(FileDeathTest, AMissingScratchDirectoryPointsToTmpdir) {
  const TempDir dir;
  EXPECT_EXIT(
      {
        setenv("TMPDIR", dir.Path("none").c_str(), 1);
        std::cerr << File::CreateScratch("input").status();
        _exit(0);
      },
      ::testing::ExitedWithCode(0), "copy of input in .*none.*TMPDIR");
}

TEST(FileErrorTest, AFullDiskSaysSo) {
  EXPECT_EQ(
      FileError(ENOSPC, "write", "x"),
      absl::ResourceExhaustedError("cannot write x: the disk is full; "
                                   "free some space or use another disk"));
}

}  // namespace
}  // namespace posenc
