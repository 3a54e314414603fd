// Fails each file-system call of an operation in turn, in each way.

#include <cerrno>
#include <filesystem>

#include "tests/core/store/faulty_file_system.h"
#include "tests/core/store/publishing.h"
#include "tests/support/temp_dir.h"

namespace posenc {
namespace {

using Fault = FaultyFileSystem::Fault;
using ::testing::IsEmpty;

class StoreFaultTest : public testing::TestWithParam<Fault> {
 protected:
  struct Round {
    TempDir parent;
    FaultyFileSystem files;
    std::string directory = parent.Path("data/store");
    Store store{directory, {&files}};
  };

  // Runs `attempt` with a fault at its first call, then its second and so on,
  // until it has none left. `check` runs with the fault mended.
  static void AtEachCall(
      const std::function<void(Round&)>& prepare,
      const std::function<absl::Status(Round&)>& attempt,
      const std::function<void(Round&, bool acknowledged)>& check) {
    int failures = 0;
    int call = 0;
    for (bool struck = true; struck; ++call) {
      SCOPED_TRACE(absl::StrCat("fault at call ", call));
      Round round;
      prepare(round);
      round.files.Inject(GetParam(), call, ENOSPC);
      const absl::Status status = attempt(round);
      struck = round.files.struck();
      round.files.Mend();
      if (status.ok()) {
        EXPECT_THAT(round.files.unflushed(), IsEmpty());
      } else {
        ++failures;
        EXPECT_THAT(status, Fails(absl::StatusCode::kResourceExhausted,
                                  "the disk is full"));
      }
      check(round, status.ok());
    }
    RecordProperty("calls", call - 1);
    EXPECT_GT(failures, call / 2);
  }

  // Only an empty file may outlive its writer, for a while.
  static void ExpectNoStagedFiles(const Round& round) {
    for (const auto& entry :
         std::filesystem::directory_iterator(round.directory + "/staging")) {
      EXPECT_EQ(entry.file_size(), 0) << entry.path();
    }
  }

  // The version is whole, or if it was not acknowledged, whole or absent.
  static void ExpectWhole(const Store& store, int64_t number, bool acknowledged,
                          const FloatsByRole& expected) {
    const absl::StatusOr<FloatsByRole> found = Contents(store, "t", number);
    if (!acknowledged && absl::IsNotFound(found.status())) return;
    ASSERT_OK(found);
    EXPECT_EQ(*found, expected);
  }

  const FloatsByRole first = {{kPosition, {1, 2}}, {kToken, {3, 4, 5}}};
};

TEST_P(StoreFaultTest, FirstPublishIsWholeOrAbsentAndARetryCompletesIt) {
  const auto publish = [&](Round& round) {
    return Publish(round.store, "name: 't' request_id: 'r'", first);
  };
  AtEachCall([](Round&) {},
             [&](Round& round) { return publish(round).status(); },
             [&](Round& round, bool acknowledged) {
               ExpectWhole(round.store, 1, acknowledged, first);
               EXPECT_EQ(ValueOf(publish(round)), 1);
               ExpectWhole(round.store, 1, true, first);
               EXPECT_THAT(round.files.unflushed(), IsEmpty());
             });
}

TEST_P(StoreFaultTest, LaterPublishLosesNothingAndItsStagedFileIsRemoved) {
  const FloatsByRole second = {{kPosition, {6, 7}}, {kToken, {3, 4, 5}}};
  const auto publish = [](Round& round) {
    return Publish(round.store, "name: 't' request_id: 'r' if_latest: 1",
                   {{kPosition, {6, 7}}});
  };
  AtEachCall(
      [&](Round& round) { ValueOf(Publish(round.store, "name: 't'", first)); },
      [&](Round& round) { return publish(round).status(); },
      [&](Round& round, bool acknowledged) {
        ExpectWhole(round.store, 1, true, first);
        ExpectWhole(round.store, 2, acknowledged, second);
        EXPECT_EQ(ValueOf(publish(round)), 2);
        ExpectWhole(round.store, 2, true, second);
        EXPECT_THAT(round.files.unflushed(), IsEmpty());
        EXPECT_EQ(ValueOf(Publish(round.store, "name: 't'", first)), 3);
        ExpectNoStagedFiles(round);
      });
}

TEST_P(StoreFaultTest, PublishThatLosesARaceLosesNothing) {
  bool rival_won = false;
  AtEachCall(
      [&](Round& round) {
        ValueOf(Publish(round.store, "name: 't'", first));
        rival_won = false;
        round.files.before_link = [&] {
          Store rival(round.directory);
          rival_won = Publish(rival, "name: 't'", {{kToken, {9}}}).ok();
        };
      },
      [](Round& round) {
        return Publish(round.store, "name: 't'", {{kPosition, {8}}}).status();
      },
      [&](Round& round, bool acknowledged) {
        ExpectWhole(round.store, 1, true, first);
        ExpectWhole(round.store, 2, rival_won,
                    {{kPosition, {1, 2}}, {kToken, {9}}});
        ExpectWhole(round.store, 3, acknowledged,
                    {{kPosition, {8}}, {kToken, {9}}});
      });
}

TEST_P(StoreFaultTest, DeleteIsAllOrNothingAndNeverFreesTheNumber) {
  AtEachCall(
      [&](Round& round) {
        ValueOf(Publish(round.store, "name: 't'", first));
        ValueOf(Publish(round.store, "name: 't'", first));
      },
      [](Round& round) { return round.store.Delete("t", 2); },
      [&](Round& round, bool acknowledged) {
        ExpectWhole(round.store, 1, true, first);
        ExpectWhole(round.store, 2, false, first);
        EXPECT_FALSE(acknowledged && round.store.Open("t", 2).ok());
        EXPECT_EQ(ValueOf(Publish(round.store, "name: 't'", first)), 3);
        ExpectNoStagedFiles(round);
      });
}

TEST_P(StoreFaultTest, ReadFailsAndNeverFallsBackToAnOlderVersion) {
  AtEachCall(
      [&](Round& round) {
        ValueOf(Publish(round.store, "name: 't'", {{kPosition, {0}}}));
        ValueOf(Publish(round.store, "name: 't'", first));
      },
      [&](Round& round) {
        const absl::StatusOr<FloatsByRole> found = Contents(round.store, "t");
        EXPECT_EQ(found.value_or(first), first);
        return found.status();
      },
      [](Round&, bool) {});
}

INSTANTIATE_TEST_SUITE_P(EachKind, StoreFaultTest,
                         testing::Values(Fault::kFails, Fault::kFailsWhenDone,
                                         Fault::kFailsForGood));

TEST(StoreVolumeTest, StaleListingCostsNoVersion) {
  const TempDir directory;
  FaultyFileSystem files;
  Store store(directory.path(), {&files});
  ValueOf(Publish(store, "name: 't'", {{kToken, {1}}}));
  files.hidden_name = "1.safetensors";
  EXPECT_EQ(ValueOf(Publish(store, "name: 't'", {{kPosition, {2}}})), 2);
  EXPECT_EQ(ValueOf(Contents(store, "t")),
            (FloatsByRole{{kPosition, {2}}, {kToken, {1}}}));
}

TEST(StoreVolumeTest, LatestIsFoundWithoutListingTheTableAgain) {
  const TempDir directory;
  FaultyFileSystem files;
  Store writer(directory.path());
  const Store reader(directory.path(), {&files}, absl::InfiniteDuration());
  for (int64_t number = 1; number <= 5; ++number) {
    ValueOf(Publish(writer, "name: 't'", {{kToken, {1}}}));
    EXPECT_EQ(ValueOf(reader.Open("t"))->info().version(), number);
  }
  EXPECT_EQ(files.listings, 1);
}

TEST(StoreVolumeTest, ReadOnlyVolumeIsNamedAsTheCause) {
  const TempDir directory;
  FaultyFileSystem files;
  Store store(directory.path(), {&files});
  ValueOf(Publish(store, "name: 't'", {{kToken, {1}}}));
  Publication publication =
      ValueOf(Upload(store, "name: 't'", {{kToken, {2}}}));
  files.Inject(Fault::kFailsForGood, 0, EROFS);
  EXPECT_THAT(Finish(publication),
              Fails(absl::StatusCode::kPermissionDenied, "read-only"));
}

}  // namespace
}  // namespace posenc
