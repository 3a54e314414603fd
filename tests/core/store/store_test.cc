#include "core/store/store.h"

#include <cmath>
#include <filesystem>

#include "absl/strings/str_replace.h"
#include "core/store/initial_values.h"
#include "tests/core/store/publishing.h"
#include "tests/core/store/test_storage.h"

namespace posenc {
namespace {

using Code = absl::StatusCode;
using ::testing::ElementsAre;

class StoreTest : public testing::Test {
 protected:
  static constexpr const char* kFirstFile = "tables/t/1.safetensors";

  int64_t Add(const std::string& name, const Floats& position = {1}) {
    return ValueOf(
        Publish(store, "name: '" + name + "'", {{kPosition, position}}));
  }

  v1::ListVersionsResponse List(const std::string& request) {
    return ValueOf(store.List(Proto<v1::ListVersionsRequest>(request)));
  }

  TestStorage storage;
  Store store{storage.location()};
};

TEST(DirectoryTest, MissingOneReadsAsEmptyAndIsNotMade) {
  const TempDir directory;
  Store store(directory.Path("absent"));
  EXPECT_THAT(ValueOf(store.List({})).versions(), testing::IsEmpty());
  EXPECT_THAT(store.Open("t"), Fails(Code::kNotFound, "no table \"t\""));
  EXPECT_THAT(store.Delete("t", 1), Fails(Code::kNotFound, "t@1"));
  EXPECT_THAT(directory.List(), testing::IsEmpty());
  EXPECT_THAT(Store("").Open("t"), Fails(Code::kFailedPrecondition, "--store"));
}

TEST_F(StoreTest, UnsafeNamesAreRefusedByEveryCall) {
  for (const std::string& name :
       {std::string(), std::string("."), std::string(".."), std::string("../t"),
        std::string("a/b"), std::string("a\\b"), std::string("GPT2"),
        std::string("t."), std::string("-t"), std::string("t@1"),
        std::string("caf\u00e9"), std::string("a\0b", 3),
        std::string(129, 'a')}) {
    const auto is_refused = IsInvalid("name is", "lower-case");
    v1::NewVersion target;
    target.set_name(name);
    EXPECT_THAT(Publication::Begin(store, target, {}), is_refused);
    EXPECT_THAT(store.Open(name), is_refused);
    EXPECT_THAT(store.Delete(name, 1), is_refused);
    v1::ListVersionsRequest request;
    request.set_name(name);
    if (name.empty()) continue;
    EXPECT_THAT(store.List(request), is_refused);
  }
  EXPECT_EQ(Add("bert-base_v1.5"), 1);
  EXPECT_EQ(Add(std::string(128, 'a')), 1);
}

TEST_F(StoreTest, DeletedNumberIsNeverUsedAgain) {
  Add("t", {1});
  Add("t", {2});
  const auto pinned = ValueOf(store.Open("t"));
  EXPECT_OK(store.Delete("t", 2));
  EXPECT_OK(store.Delete("t", 2));
  EXPECT_THAT(store.Open("t", 2),
              Fails(Code::kNotFound, "t@2 has been deleted"));
  EXPECT_EQ(ValueOf(store.Open("t"))->label(), "t@1");
  EXPECT_EQ(FloatsOf(ValueOf(Tensor::ReadFrom(*pinned->Read(kPosition)))),
            Floats{2});
  EXPECT_OK(store.Delete("t", 1));
  EXPECT_THAT(store.Open("t"), Fails(Code::kNotFound, "not deleted"));
  EXPECT_EQ(Add("t"), 3);
}

TEST_F(StoreTest, LatestFollowsWhatAnotherProcessPublishesAndDeletes) {
  Store other(storage.location());
  const auto latest = [&] { return ValueOf(other.Open("t"))->label(); };
  Add("t");
  EXPECT_EQ(latest(), "t@1");
  Add("t");
  Add("t");
  ASSERT_OK(store.Delete("t", 3));
  EXPECT_EQ(latest(), "t@2");
  ASSERT_OK(store.Delete("t", 2));
  EXPECT_EQ(latest(), "t@1");
  for (int i = 4; i <= 12; ++i) Add("t");
  EXPECT_EQ(latest(), "t@12");
}

TEST_F(StoreTest, VersionCopiedInAfterAGapIsFoundAtTheNextListing) {
  Add("t");
  const Store rechecking(storage.location(), {}, absl::ZeroDuration());
  EXPECT_EQ(ValueOf(rechecking.Open("t"))->label(), "t@1");
  storage.Write("tables/t/7.safetensors", storage.Read(kFirstFile));
  EXPECT_EQ(ValueOf(rechecking.Open("t"))->label(), "t@7");
  EXPECT_EQ(Add("t"), 8);
}

TEST_F(StoreTest, DeleteShowsToAPinnedReaderHereAtOnceAndElsewhereWhenDue) {
  Add("t");
  const Store patient(storage.location(), {}, absl::InfiniteDuration());
  const Store rechecking(storage.location(), {}, absl::ZeroDuration());
  const std::string digest = ValueOf(store.Open("t"))->info().digest();
  ASSERT_OK(patient.OpenPinned("t", 1, digest));
  ASSERT_OK(rechecking.OpenPinned("t", 1, digest));
  ASSERT_OK(store.Delete("t", 1));

  const auto is_deleted = Fails(Code::kNotFound, "t@1 has been deleted");
  EXPECT_THAT(store.OpenPinned("t", 1, digest), is_deleted);
  EXPECT_THAT(rechecking.OpenPinned("t", 1, digest), is_deleted);
  EXPECT_EQ(patient.OpenPinned("t", 1, digest).ok(), store.is_remote());
  EXPECT_THAT(patient.OpenPinned("t", 1, ""), is_deleted);
  EXPECT_THAT(patient.OpenPinned("t", 1, digest), is_deleted);
}

TEST_F(StoreTest, PagesListEachVersionOnceInOrder) {
  Add("b");
  for (int i = 0; i < 10; ++i) Add("a");
  Add("a-1");
  for (int i = 2; i < 9; ++i) ASSERT_OK(store.Delete("a", i));
  storage.Write("tables/.DS_Store", "");
  storage.Write("tables/a/01.safetensors", "");

  const v1::ListVersionsResponse first = List("page_size: 2");
  EXPECT_THAT(Labels(first), ElementsAre("a@1", "a@9"));
  const v1::ListVersionsResponse rest =
      List("page_size: 3 page_token: '" + first.next_page_token() + "'");
  EXPECT_THAT(Labels(rest), ElementsAre("a@10", "a-1@1", "b@1"));
  EXPECT_EQ(rest.next_page_token(), "");
  EXPECT_THAT(Labels(List("name: 'b'")), ElementsAre("b@1"));
  EXPECT_THAT(store.List(Proto<v1::ListVersionsRequest>("page_token: 'x'")),
              IsInvalid("page_token"));
}

TEST_F(StoreTest, NewerFormatIsNeitherReadNorChanged) {
  Add("t");
  const auto is_newer = Fails(Code::kFailedPrecondition, "format 2", "upgrade");
  const auto expect_refusals = [&] {
    EXPECT_THAT(store.Open("t"), is_newer);
    EXPECT_THAT(store.Delete("t", 1), is_newer);
    EXPECT_THAT(Publish(store, "name: 't'", {{kToken, {1}}}), is_newer);
  };
  storage.Write("posenc-store-format", "2\nand more");
  expect_refusals();
  EXPECT_THAT(store.List({}), is_newer);

  storage.Write("posenc-store-format", "1\r\n");
  EXPECT_OK(store.Open("t"));
  storage.Write(kFirstFile,
                absl::StrReplaceAll(storage.Read(kFirstFile),
                                    {{R"(format":"1")", R"(format":"2")"}}));
  expect_refusals();
}

TEST_F(StoreTest, NoChangedBitGivesWrongRowsOrRules) {
  const FloatsByRole contents = {{kPosition, Counting(6)}, {kToken, {7, 8}}};
  ValueOf(Publish(store, "name: 't' rules { offset: 1 grid: [1, 2] }", contents,
                  2));
  const std::string digest = ValueOf(store.Open("t"))->info().digest();
  const std::string whole = storage.Read(kFirstFile);
  for (size_t i = 0; i < whole.size(); ++i) {
    std::string changed = whole;
    changed[i] ^= 1 << (i % 3);
    storage.Write(kFirstFile, changed);
    if (const auto found = Contents(store, "t"); found.ok()) {
      EXPECT_EQ(*found, contents) << i;
      EXPECT_EQ(ValueOf(store.Open("t"))->info().digest(), digest) << i;
    } else if (!absl::IsFailedPrecondition(found.status())) {
      EXPECT_THAT(found, Fails(Code::kDataLoss, "t@1", "backup")) << i;
    }
  }
}

TEST_F(StoreTest, CutFileIsListedAsDamagedAndCanBeDeleted) {
  Add("t", Counting(4));
  const std::string whole = storage.Read(kFirstFile);
  for (const size_t size :
       {size_t{0}, size_t{5}, size_t{50}, whole.size() - 1}) {
    storage.Write(kFirstFile, whole.substr(0, size));
    EXPECT_THAT(store.Open("t"), Fails(Code::kDataLoss, "t@1 is damaged"));
  }
  EXPECT_THAT(List("").versions(0).problem(), testing::HasSubstr("damaged"));
  EXPECT_THAT(Publish(store, "name: 't'", {{kToken, {1}}}),
              Fails(Code::kDataLoss, "t@1"));
  EXPECT_OK(Publish(store, "name: 't' standalone: true", {{kToken, {1}}}));
  EXPECT_OK(store.Delete("t", 1));
  EXPECT_THAT(Labels(List("")), ElementsAre("t@2"));
}

TEST_F(StoreTest, DamageCostsOnlyItsBlockAndIsNotCarriedOver) {
  constexpr int64_t kBlockValues = kStoredBlockBytes / sizeof(float);
  Add("t", Counting(2 * kBlockValues + 3));
  std::string file = storage.Read(kFirstFile);
  file.back() ^= 1;
  storage.Write(kFirstFile, file);

  const auto source = ValueOf(store.Open("t"))->Read(kPosition);
  Floats across(2);
  ASSERT_OK(source->Read(kStoredBlockBytes - 4, AsMutableBytes(across)));
  EXPECT_EQ(across, Counting(2, kBlockValues - 1));
  const auto is_lost = Fails(Code::kDataLoss, "rows 131072 to 131074");
  EXPECT_THAT(source->Read(2 * kStoredBlockBytes, AsMutableBytes(across)),
              is_lost);
  EXPECT_THAT(Publish(store, "name: 't'", {{kToken, {1}}}), is_lost);
}

TEST_F(StoreTest, TensorThatBeliesItsDigestIsNotCarriedOver) {
  Add("t", {1});
  Manifest manifest = ValueOf(store.Open("t"))->manifest();
  manifest.tensors[kPosition].sha256.assign(64, 'f');
  const std::string header = ValueOf(manifest.LayOut());
  storage.Write(kFirstFile,
                header + storage.Read(kFirstFile).substr(header.size()));
  EXPECT_THAT(Publish(store, "name: 't'", {{kToken, {1}}}),
              Fails(Code::kDataLoss, "SHA-256"));
}

TEST(NormalTensorTest, HasTheMomentsOfANormalDistribution) {
  constexpr int kCount = 200'000;
  const Tensor tensor = ValueOf(Tensor::ReadFrom(
      *NormalTensor(MakeTensorInfo(v1::DTYPE_FLOAT64, {kCount / 8, 8}), 7, 1)));
  const auto moment = [&](int power) {
    double sum = 0;
    for (const double x : tensor.values<double>()) sum += std::pow(x, power);
    return sum / kCount;
  };
  // Each within four standard errors.
  EXPECT_NEAR(moment(1), 0, 4 * std::sqrt(1.0 / kCount));
  EXPECT_NEAR(moment(2), 1, 4 * std::sqrt(2.0 / kCount));
  EXPECT_NEAR(moment(4), 3, 4 * std::sqrt(96.0 / kCount));
}

}  // namespace
}  // namespace posenc
