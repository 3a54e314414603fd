#ifndef POSENC_TESTS_CORE_STORE_TEST_STORAGE_H_
#define POSENC_TESTS_CORE_STORE_TEST_STORAGE_H_

#include <cstdlib>
#include <memory>
#include <string>

#include "core/store/location.h"
#include "core/store/random_name.h"
#include "tests/support/matchers.h"
#include "tests/support/temp_dir.h"

namespace posenc {

// An empty place for a store. It is a directory, or a prefix of the bucket in
// POSENC_TEST_BUCKET, which `./dev s3` sets.
class TestStorage {
 public:
  const std::string& location() const { return location_; }
  Storage& files() const { return *files_; }

  std::string Read(const std::string& key) const {
    const auto file = ValueOf(files_->Open(key));
    std::string content(file->size(), '\0');
    EXPECT_OK(file->NewReader()->ReadAt(0, AsMutableBytes(content)));
    return content;
  }

  void Write(const std::string& key, const std::string& content) const {
    if (!files_->is_remote()) {
      directory_.Write(key, content);
      return;
    }
    EXPECT_OK(files_->Replace(key, content));
  }

 private:
  const TempDir directory_;
  const char* const bucket_ = std::getenv("POSENC_TEST_BUCKET");
  const std::string location_ =
      bucket_ == nullptr ? directory_.path().string()
                         : absl::StrCat("s3://", bucket_, "/", RandomName());
  const std::unique_ptr<Storage> files_ = ValueOf(OpenStorage(location_));
};

}  // namespace posenc

#endif  // POSENC_TESTS_CORE_STORE_TEST_STORAGE_H_
