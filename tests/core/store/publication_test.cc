#include "core/store/publication.h"

#include <chrono>
#include <cmath>
#include <filesystem>
#include <limits>
#include <set>
#include <thread>

#include "core/tensor/dtype.h"
#include "tests/core/store/faulty_file_system.h"
#include "tests/core/store/publishing.h"
#include "tests/core/store/test_storage.h"

namespace posenc {
namespace {

class PublicationTest : public testing::Test {
 protected:
  absl::StatusOr<Publication> Declare(const std::string& tensor) {
    return Publication::Begin(store, Proto<v1::NewVersion>("name: 't'"),
                              {Proto<v1::RoleTensor>(tensor)});
  }

  TestStorage storage;
  Store store{storage.location()};
};

class DirectoryPublicationTest : public testing::Test {
 protected:
  std::vector<std::filesystem::path> Staged() const {
    return {std::filesystem::directory_iterator(directory.Path("staging")), {}};
  }

  TempDir directory;
  Store store{directory.path()};
};

TEST_F(PublicationTest, OneTensorCarriesTheOthersAndTheRulesOver) {
  ValueOf(Publish(store, "name: 't' rules { offset: 1 }",
                  {{kPosition, {1, 2}}, {kToken, {3}}}));
  EXPECT_EQ(ValueOf(Publish(store, "name: 't'", {{kPosition, {4, 5, 6}}})), 2);
  EXPECT_EQ(ValueOf(Contents(store, "t")),
            (FloatsByRole{{kPosition, {4, 5, 6}}, {kToken, {3}}}));
  EXPECT_EQ(ValueOf(store.Open("t"))->info().capacity(), 2);
  EXPECT_EQ(ValueOf(Contents(store, "t", 1)).at(kPosition), (Floats{1, 2}));
}

TEST_F(PublicationTest, StandaloneVersionCarriesNothing) {
  ValueOf(Publish(store, "name: 't' rules { offset: 1 }", {{kToken, {3}}}));
  ValueOf(Publish(store, "name: 't' standalone: true", {{kPosition, {4}}}));
  EXPECT_EQ(ValueOf(Contents(store, "t")), (FloatsByRole{{kPosition, {4}}}));
  EXPECT_EQ(ValueOf(store.Open("t"))->rules().offset(), 0);
}

TEST_F(PublicationTest, EveryRuleIsStoredAndChangesTheDigest) {
  const std::vector<std::string> all_rules = {
      "",
      "offset: 1",
      "padding_row: 0",
      "padding_row: 0 padding_token_id: 0",
      "class_rows: 1",
      "grid: [1, 2]",
      "token_scale: 27.712812921102035",
      "types_index_tokens: true"};
  ASSERT_EQ(v1::RowRules::descriptor()->field_count(), all_rules.size() - 1);
  ValueOf(Publish(store, "name: 't'", {{kPosition, {1, 2}}}));
  std::set<std::string> digests;
  for (const std::string& rules : all_rules) {
    ASSERT_OK(Publish(store, "name: 't' rules {" + rules + "}", {}));
    const auto version = ValueOf(store.Open("t"));
    EXPECT_EQ(version->rules().SerializeAsString(),
              Proto<v1::RowRules>(rules).SerializeAsString());
    digests.insert(version->info().digest());
  }
  EXPECT_EQ(digests.size(), all_rules.size());
}

TEST_F(PublicationTest, RulesMustFitTheTensors) {
  for (const auto& [rules, message] : std::map<std::string, std::string>{
           {"offset: 4", "rules.offset is 4, but the table has 4 rows"},
           {"offset: -1", "rules.offset is -1"},
           {"padding_row: 4", "rules.padding_row is 4"},
           {"padding_token_id: 0", "also set padding_row"},
           {"padding_row: 0 padding_token_id: 2", "the table has 2 tokens"},
           {"offset: 2 class_rows: 2", "the table has 2 positions"},
           {"grid: [4]", "use [height, width]"},
           {"grid: [-2, -2]", "use [height, width]"},
           {"grid: [4294967296, 4294967296]", "use [height, width]"},
           {"grid: [2, 2] class_rows: 1", "the table has 4 positions"},
           {"token_scale: nan", "rules.token_scale is nan"}}) {
    EXPECT_THAT(Publish(store, "name: 't' rules {" + rules + "}",
                        {{kPosition, Counting(4)}, {kToken, Counting(2)}}),
                IsInvalid(message));
  }
  EXPECT_TRUE(absl::IsNotFound(storage.files().Open(kFormatKey).status()));

  ValueOf(Publish(store, "name: 't' rules { grid: [2, 2] }",
                  {{kPosition, Counting(4)}}));
  EXPECT_THAT(Publish(store, "name: 't'", {{kPosition, Counting(9)}}),
              IsInvalid("inherited from t@1", "rules.grid is [2, 2]"));
}

TEST_F(PublicationTest, BadTensorsAreRefusedBeforeAnyWork) {
  for (const auto& [info, message] : std::map<std::string, std::string>{
           {"dtype: DTYPE_INT32 shape: [1, 1]", "use float32"},
           {"dtype: DTYPE_FLOAT32", "[rows, dim]"},
           {"dtype: DTYPE_FLOAT32 shape: [0, 4]", "at least one row"},
           {"dtype: DTYPE_FLOAT32 shape: [1, 65537]", "65536"},
           {"dtype: DTYPE_FLOAT32 shape: [2097153, 1024]", "8 GiB"},
           {"dtype: DTYPE_FLOAT32 shape: [9223372036854775807, 8]", "8 GiB"}}) {
    EXPECT_THAT(Declare("role: TENSOR_ROLE_TOKEN info {" + info + "}"),
                IsInvalid("token", message));
  }
  EXPECT_THAT(Declare("info { dtype: DTYPE_FLOAT32 shape: [1, 1] }"),
              IsInvalid("role"));
  EXPECT_THAT(Publish(store, "name: 't'", {}), IsInvalid("no tensor"));
  EXPECT_TRUE(absl::IsNotFound(storage.files().Open(kFormatKey).status()));
}

TEST_F(PublicationTest, NonFiniteValueIsRefusedByRowAndChannel) {
  for (const v1::Dtype dtype : {v1::DTYPE_FLOAT16, v1::DTYPE_BFLOAT16,
                                v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT64}) {
    for (const double bad : {std::nan(""), -HUGE_VAL}) {
      Publication publication = ValueOf(
          Declare("role: TENSOR_ROLE_TOKEN info { shape: [2, 3] dtype: " +
                  v1::Dtype_Name(dtype) + "}"));
      const int64_t size = DtypeSize(dtype);
      std::vector<std::byte> row(3 * size);
      StoreElement(dtype, 65504, row.data());
      ASSERT_OK(publication.Append(kToken, row));
      StoreElement(dtype, bad, &row[2 * size]);
      EXPECT_THAT(publication.Append(kToken, row),
                  IsInvalid("row 1, channel 2 of the token tensor"));
    }
  }
  EXPECT_THAT(ValueOf(storage.files().List("staging")), testing::IsEmpty());
}

TEST_F(PublicationTest, ConditionIsCheckedAtTheStartAndAtTheEnd) {
  EXPECT_OK(Publish(store, "name: 't' if_latest: 0", {{kToken, {1}}}));
  EXPECT_THAT(Upload(store, "name: 't' if_latest: 0", {{kToken, {2}}}),
              Fails(absl::StatusCode::kAborted, "t@1"));
  Publication slow =
      ValueOf(Upload(store, "name: 't' if_latest: 1", {{kToken, {3}}}));
  EXPECT_OK(Publish(store, "name: 't' if_latest: 1", {{kToken, {4}}}));
  EXPECT_THAT(Finish(slow), Fails(absl::StatusCode::kAborted, "t@2"));
}

TEST_F(PublicationTest, RepeatedRequestGetsItsFirstVersion) {
  const std::string target = "name: 't' request_id: 'r'";
  Publication overtaken = ValueOf(Upload(store, target, {{kToken, {1}}}));
  EXPECT_EQ(ValueOf(Publish(store, target, {{kToken, {1}}})), 1);
  EXPECT_EQ(ValueOf(Publish(store, "name: 't'", {{kToken, {2}}})), 2);
  EXPECT_EQ(ValueOf(Publish(store, target, {{kToken, {1}}})), 1);
  EXPECT_EQ(ValueOf(Finish(overtaken)), 1);
  EXPECT_EQ(ValueOf(store.Open("t"))->info().version(), 2);
}

TEST_F(PublicationTest, RequestIdCannotSwallowOtherValuesOrUndoADelete) {
  const std::string target = "name: 't' request_id: 'r'";
  const auto is_taken = Fails(absl::StatusCode::kAlreadyExists, "t@1");
  Publication overtaken = ValueOf(Upload(store, target, {{kToken, {3}}}));
  ValueOf(Publish(store, target, {{kToken, {1}}}));
  EXPECT_THAT(Finish(overtaken), is_taken);
  EXPECT_THAT(Publish(store, target, {{kToken, {2}}}), is_taken);
  EXPECT_THAT(Publish(store, target, {{kPosition, {1}}}), is_taken);
  ASSERT_OK(store.Delete("t", 1));
  EXPECT_THAT(Publish(store, target, {{kToken, {1}}}), is_taken);
}

TEST_F(DirectoryPublicationTest, SlowPublisherCannotTakeADeletedNumber) {
  FaultyFileSystem files;
  Store slow(directory.path(), {&files});
  ValueOf(Publish(store, "name: 't'", {{kToken, {1}}}));
  files.before_link = [&] {
    ValueOf(Publish(store, "name: 't'", {{kToken, {2}}}));
    ASSERT_OK(store.Delete("t", 2));
  };
  EXPECT_EQ(ValueOf(Publish(slow, "name: 't'", {{kToken, {3}}})), 3);
}

// Each tensor is larger than a part of an upload, and ends within one.
TEST_F(PublicationTest, LargePublishThatLosesARaceInheritsFromTheWinner) {
  const Floats position = Counting(1'500'003);
  const Floats token = Counting(1'400'001, 7);
  Publication slow = ValueOf(Upload(store, "name: 't'", {{kToken, token}}));
  ValueOf(Publish(store, "name: 't'", {{kPosition, position}}));
  EXPECT_EQ(ValueOf(Finish(slow)), 2);
  EXPECT_TRUE(ValueOf(Contents(store, "t")) ==
              (FloatsByRole{{kPosition, position}, {kToken, token}}));
}

TEST_F(PublicationTest, RacingPublishersGetDistinctVersionsAndLoseNoTensor) {
  constexpr int kEach = 10;
  std::map<v1::TensorRole, std::vector<int64_t>> numbers = {{kPosition, {}},
                                                            {kToken, {}}};
  const auto publish = [&](v1::TensorRole role) {
    Store replica(storage.location());
    for (float i = 0; i < kEach; ++i) {
      numbers.at(role).push_back(
          ValueOf(Publish(replica, "name: 't'", {{role, {i}}})));
    }
  };
  std::thread other(publish, kToken);
  publish(kPosition);
  other.join();

  // Each version is the one before it with one tensor replaced.
  std::map<int64_t, std::pair<v1::TensorRole, float>> changes;
  for (const auto& [role, list] : numbers) {
    for (int i = 0; i < kEach; ++i) changes[list[i]] = {role, i};
  }
  ASSERT_EQ(changes.size(), 2 * kEach);
  FloatsByRole expected;
  for (const auto& [number, change] : changes) {
    expected[change.first] = {change.second};
    EXPECT_EQ(ValueOf(Contents(store, "t", number)), expected);
  }
}

TEST_F(DirectoryPublicationTest, AbandonedFilesGoButAPublishInProgressStays) {
  Publication live = ValueOf(Upload(store, "name: 't'", {{kToken, {1}}}));
  const std::filesystem::path live_file = Staged().at(0);
  const auto leave = [&](const std::string& name, int hours_ago) {
    std::filesystem::path path = directory.Write("staging/" + name, "x");
    last_write_time(path,
                    last_write_time(path) - std::chrono::hours(hours_ago));
    return path;
  };
  leave(live_file.stem().string() + ".0123456789abcdef", 0);
  leave("another-machine.0000000000000001", 2);
  const auto maybe_live = leave("another-machine.0000000000000002", 0);
  const auto users = leave("notes.txt", 2);
  last_write_time(live_file, last_write_time(users));

  Store replica(directory.path());
  ValueOf(Publish(replica, "name: 'u'", {{kToken, {2}}}));
  EXPECT_THAT(Staged(),
              testing::UnorderedElementsAre(live_file, maybe_live, users));
  EXPECT_OK(Finish(live));
}

}  // namespace
}  // namespace posenc
