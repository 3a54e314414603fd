#include "core/encodings/cache/shared_cache.h"

#include <atomic>
#include <latch>
#include <map>
#include <thread>

#include "rapidcheck.h"
#include "tests/support/matchers.h"

namespace posenc {
namespace {

using Handle = std::shared_ptr<const void>;

// Values are large, so that the cache's own overhead does not count.
constexpr int64_t kValueBytes = 1'000'000;
constexpr int64_t CapacityFor(int values) {
  return values * kValueBytes + kValueBytes / 2;
}

// A cache of integers, each under its own name, that counts its builds.
class CountingCache {
 public:
  explicit CountingCache(int values) : cache(CapacityFor(values)) {}

  Handle Get(int key, Access access = Access::kUsual) {
    return ValueOf(cache.GetOrBuild(std::to_string(key), access, [&] {
      ++builds;
      return SharedCache::Built{std::make_shared<int>(key), kValueBytes};
    }));
  }

  bool Hits(int key) {
    const int before = builds;
    Get(key);
    return builds == before;
  }

  SharedCache cache;
  std::atomic<int> builds = 0;
};

int IntOf(const Handle& handle) {
  return *static_cast<const int*>(handle.get());
}

TEST(SharedCacheTest, FindWaitsForNoBuildAndCountsAsARead) {
  CountingCache counting(2);
  SharedCache& cache = counting.cache;
  ASSERT_OK(cache.GetOrBuild("1", Access::kUsual, [&] {
    EXPECT_EQ(cache.Find("1", Access::kUsual), nullptr);
    return SharedCache::Built{std::make_shared<int>(1), kValueBytes};
  }));
  counting.Get(2);
  EXPECT_EQ(IntOf(cache.Find("1", Access::kUsual)), 1);
  counting.Get(3);
  EXPECT_EQ(cache.Find("2", Access::kUsual), nullptr);
  EXPECT_TRUE(counting.Hits(1));
}

TEST(SharedCacheTest, LeastRecentlyUsedGoesFirst) {
  CountingCache cache(3);
  for (const int key : {1, 2, 3, 4}) cache.Get(key);
  EXPECT_TRUE(cache.Hits(2));
  EXPECT_FALSE(cache.Hits(1));
}

TEST(SharedCacheTest, HeldValuesStayAndAreCounted) {
  CountingCache cache(2);
  std::vector<Handle> held = {cache.Get(1), cache.Get(2), cache.Get(3)};
  EXPECT_GE(cache.cache.resident_bytes(), 3 * kValueBytes);
  EXPECT_TRUE(cache.Hits(1));
  EXPECT_EQ(IntOf(held[0]), 1);
  held.clear();
  EXPECT_LE(cache.cache.resident_bytes(), CapacityFor(2));
}

TEST(SharedCacheTest, HandleOutlivesTheCache) {
  const Handle handle = CountingCache(0).Get(7);
  EXPECT_EQ(IntOf(handle), 7);
}

TEST(SharedCacheTest, ScansDoNotFlushOtherValues) {
  CountingCache cache(4);
  for (const int key : {1, 1, 2}) cache.Get(key);
  for (int key = 100; key < 200; ++key) {
    cache.Get(key, Access::kScan);
    cache.Get(key, Access::kScan);  // A second scan, in step with the first.
  }
  EXPECT_TRUE(cache.Hits(1));
  EXPECT_TRUE(cache.Hits(2));
}

TEST(SharedCacheTest, ValuesReadOnceDoNotFlushThoseReadAgain) {
  CountingCache cache(4);
  for (const int key : {1, 1}) cache.Get(key);
  for (int key = 100; key < 200; ++key) {
    const Handle held = cache.Get(key);
    cache.Get(key);  // Overlapping reads count as one.
  }
  EXPECT_TRUE(cache.Hits(1));
}

TEST(SharedCacheTest, OldFavouritesLeaveRoomForNewOnes) {
  CountingCache cache(4);
  for (const int key : {1, 1, 2, 2, 3, 3, 4, 4, 5, 6}) cache.Get(key);
  EXPECT_TRUE(cache.Hits(5));
  EXPECT_TRUE(cache.Hits(6));
}

TEST(SharedCacheTest, ErrorsAreNotKept) {
  CountingCache cache(1);
  EXPECT_THAT(
      cache.cache.GetOrBuild("1", Access::kUsual,
                             [] { return absl::DataLossError("bad disk"); }),
      Fails(absl::StatusCode::kDataLoss, "bad disk"));
  EXPECT_EQ(cache.cache.resident_bytes(), 0);
  EXPECT_EQ(IntOf(cache.Get(1)), 1);
}

TEST(SharedCacheTest, ConcurrentMissesShareOneBuildAndBlockNoOtherKey) {
  constexpr int kWaiters = 8;
  CountingCache cache(4);
  std::latch building(1);
  std::latch arrived(kWaiters);
  std::vector<std::jthread> threads;
  threads.emplace_back([&] {
    EXPECT_OK(cache.cache.GetOrBuild("1", Access::kUsual, [&] {
      building.count_down();
      arrived.wait();
      return SharedCache::Built{std::make_shared<int>(-1), kValueBytes};
    }));
  });
  building.wait();
  EXPECT_EQ(IntOf(cache.Get(2)), 2);
  for (int i = 0; i < kWaiters; ++i) {
    threads.emplace_back([&] {
      arrived.count_down();
      EXPECT_EQ(IntOf(cache.Get(1)), -1);
    });
  }
  threads.clear();
  EXPECT_EQ(cache.builds, 1);  // That of key 2.
}

TEST(SharedCacheTest, ThreadsThatEvictEachOtherGetTheirOwnValues) {
  CountingCache cache(3);
  std::vector<std::jthread> threads;
  for (int t = 1; t <= 4; ++t) {
    threads.emplace_back([&cache, t] {
      for (int i = 0; i < 3000; ++i) {
        const int key = i * t % 11;
        EXPECT_EQ(
            IntOf(cache.Get(key, i % 3 == 0 ? Access::kScan : Access::kUsual)),
            key);
      }
    });
  }
  threads.clear();
  EXPECT_LE(cache.cache.resident_bytes(), CapacityFor(3));
}

TEST(SharedCacheTest, AnyHistoryKeepsTheBudgetAndWhatIsHeld) {
  enum Action { kRead, kScanOver, kHold, kRelease, kActions };
  EXPECT_TRUE(
      rc::check([](const std::vector<std::pair<uint8_t, uint8_t>>& history) {
        constexpr int kRoom = 4;
        CountingCache cache(kRoom);
        std::map<int, Handle> held;
        for (const auto& [action_byte, key_byte] : history) {
          const int action = action_byte % kActions;
          const int key = key_byte % 9;
          const int builds = cache.builds;
          if (action == kRelease) {
            held.erase(key);
          } else {
            const Handle handle = cache.Get(
                key, action == kScanOver ? Access::kScan : Access::kUsual);
            RC_ASSERT(IntOf(handle) == key);
            if (held.contains(key)) RC_ASSERT(cache.builds.load() == builds);
            if (action == kHold) held[key] = handle;
          }
          const int resident = cache.cache.resident_bytes() / kValueBytes;
          RC_ASSERT(resident >= static_cast<int>(held.size()));
          RC_ASSERT(resident <= std::max<int>(kRoom, held.size()));
        }
      }));
}

}  // namespace
}  // namespace posenc
