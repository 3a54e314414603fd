#ifndef POSENC_TESTS_FUZZ_SEEDED_STORE_H_
#define POSENC_TESTS_FUZZ_SEEDED_STORE_H_

#include <memory>

#include "core/engine/engine.h"
#include "core/store/store.h"

namespace posenc::fuzz {

// A store, and an engine on it, for one input alone. The store lives in a few
// MiB of memory, aborts on a path outside its directory, and starts with two
// tables of width 4: "text", with six rows for each role, and "image", a 2 x 2
// grid after a class row.
class SeededStore {
 public:
  SeededStore();

  Store& store() { return store_; }
  Engine& engine() { return engine_; }

 private:
  std::unique_ptr<FileSystem> files_;
  Store store_;
  Engine engine_;
};

}  // namespace posenc::fuzz

#endif  // POSENC_TESTS_FUZZ_SEEDED_STORE_H_
