#ifndef POSENC_TESTS_FUZZ_SEEDED_STORE_H_
#define POSENC_TESTS_FUZZ_SEEDED_STORE_H_

#include <memory>

#include "core/encodings/cache/table_cache.h"
#include "core/store/store.h"

namespace posenc::fuzz {

// A store and a cache of one input's own. The store lives in a few MiB of
// memory, aborts on a path outside its directory, and starts with two tables of
// width 4: "text", with six rows for each role, and "image", a 2 x 2 grid after
// a class row.
class SeededStore {
 public:
  SeededStore();

  Store& store() { return store_; }
  TableCache& cache() { return cache_; }

 private:
  std::unique_ptr<FileSystem> files_;
  Store store_;
  TableCache cache_;
};

}  // namespace posenc::fuzz

#endif  // POSENC_TESTS_FUZZ_SEEDED_STORE_H_
