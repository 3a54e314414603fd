// What a store needs of a directory or a bucket.

#include "core/store/storage.h"

#include <algorithm>
#include <random>
#include <thread>

#include "absl/strings/match.h"
#include "core/base/limits.h"
#include "tests/core/store/test_storage.h"

namespace posenc {
namespace {

class StorageTest : public testing::TestWithParam<int64_t> {
 protected:
  static std::string Noise(uint64_t seed) {
    std::mt19937_64 random(seed);
    std::vector<uint64_t> words(GetParam() / sizeof(uint64_t) + 1);
    std::generate(words.begin(), words.end(), random);
    return absl::StrCat(AsText(AsBytes(words)).substr(0, GetParam()));
  }

  // Writes the pieces of `content` from the last to the first.
  std::unique_ptr<Storage::NewFile> Stage(const std::string& content) {
    constexpr int64_t kPiece = 700'001;
    EXPECT_OK(files.PrepareToWrite(/*is_new=*/true));
    auto file = ValueOf(files.Stage(std::ssize(content)));
    for (int64_t at = (GetParam() - 1) / kPiece * kPiece; at >= 0;
         at -= kPiece) {
      EXPECT_OK(file->WriteAt(at, AsBytes(content).subspan(at, kPiece)));
    }
    EXPECT_OK(file->Finish());
    return file;
  }

  TestStorage storage;
  Storage& files = storage.files();
};

TEST_P(StorageTest, OfSeveralWritersOneCreatesAKeyAndTheOthersMayTryTheNext) {
  constexpr int kWriters = 3;
  std::vector<int> keys(kWriters);
  std::vector<std::thread> writers;
  writers.reserve(kWriters);
  for (int i = 0; i < kWriters; ++i) {
    writers.emplace_back([&key = keys[i], file = Stage(Noise(i))] {
      absl::Status status;
      do {
        status = file->CreateAs(absl::StrCat("a/b/", ++key));
      } while (absl::IsAlreadyExists(status));
      EXPECT_OK(status);
    });
  }
  for (std::thread& writer : writers) writer.join();
  EXPECT_THAT(keys, testing::UnorderedElementsAre(1, 2, 3));
  for (int i = 0; i < kWriters; ++i) {
    EXPECT_TRUE(storage.Read(absl::StrCat("a/b/", keys[i])) == Noise(i)) << i;
  }
  EXPECT_THAT(ValueOf(files.List("a")), testing::ElementsAre("b"));
  EXPECT_THAT(ValueOf(files.List("a/b")),
              testing::UnorderedElementsAre("1", "2", "3"));
  EXPECT_THAT(ValueOf(files.List("a/c")), testing::IsEmpty());
  EXPECT_TRUE(absl::IsNotFound(files.Open("a/b/4").status()));
}

TEST_P(StorageTest, ReadsInAnyOrderGiveTheirRanges) {
  const std::string content = Noise(1);
  ASSERT_OK(Stage(content)->CreateAs("f"));
  const auto reader = ValueOf(files.Open("f"))->NewReader();
  std::mt19937_64 random(2);
  int64_t offset = 0;
  for (int i = 0; i < 60; ++i) {
    if (offset == GetParam() || random() % 8 == 0) {
      offset = random() % GetParam();
    }
    std::string range(1 + random() % std::min(kMiB, GetParam() - offset), '\0');
    ASSERT_OK(reader->ReadAt(offset, AsMutableBytes(range)));
    ASSERT_TRUE(range == content.substr(offset, range.size())) << i;
    offset += std::ssize(range);
  }
}

TEST_P(StorageTest, ReplacedFileGivesItsOldBytesOrNone) {
  const std::string content = Noise(1);
  ASSERT_OK(Stage(content)->CreateAs("f"));
  const auto reader = ValueOf(files.Open("f"))->NewReader();
  ASSERT_OK(files.Replace("f", Noise(2)));
  EXPECT_TRUE(storage.Read("f") == Noise(2));
  std::string old(content.size(), '\0');
  const absl::Status status = reader->ReadAt(0, AsMutableBytes(old));
  EXPECT_TRUE(status.ok() ? old == content : absl::IsNotFound(status))
      << status;
}

// Within an object's first request, past it, and at the ends of an upload's
// parts.
INSTANTIATE_TEST_SUITE_P(Sizes, StorageTest,
                         testing::Values(1, 100'000, 5 * kMiB + 1, 10 * kMiB));

TEST(StorageLocationTest, MalformedUrlIsRefusedAndNoPasswordIsShown) {
  for (const char* url : {"s3://", "s3:///a", "s3://key:hunter2@bucket/a"}) {
    const absl::Status status = OpenStorage(url).status();
    EXPECT_THAT(status, IsInvalid("s3://BUCKET/PREFIX"));
    EXPECT_FALSE(absl::StrContains(status.message(), "hunter2"));
  }
  for (const char* url : {"s3://b//a", "s3://b/a/../c", "s3://b/a\n"}) {
    EXPECT_THAT(OpenStorage(url), IsInvalid("choose another prefix"));
  }
  EXPECT_THAT(OpenStorage("gs://b/a"), IsInvalid("is a URL"));
}

}  // namespace
}  // namespace posenc
