#ifndef POSENC_TESTS_CORE_STORE_FAULTY_FILE_SYSTEM_H_
#define POSENC_TESTS_CORE_STORE_FAULTY_FILE_SYSTEM_H_

#include <filesystem>
#include <functional>
#include <memory>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/formats/io/file_error.h"
#include "core/store/file_system.h"
#include "gtest/gtest.h"

namespace posenc {

// The real file system, with a fault at one of its calls. Flushes are only
// recorded, to tell what a power cut would lose. For one thread.
class FaultyFileSystem : public FileSystem {
 public:
  enum class Fault {
    kFails,          // The call does nothing.
    kFailsWhenDone,  // It takes effect and reports failure, as over NFS.
    kFailsForGood,   // So does every later call, as if the process had died.
  };

  // Counts the calls that follow from 0.
  void Inject(Fault fault, int call, int error) {
    fault_ = fault;
    countdown_ = call;
    error_ = error;
    struck_ = false;
  }

  void Mend() { Inject(Fault::kFails, -1, 0); }
  bool struck() const { return struck_; }

  // The directories with new names that are not flushed.
  const std::set<std::string>& unflushed() const { return unflushed_; }

  // Runs once, just before the next link is made.
  std::function<void()> before_link;

  // Listings leave this name out, as a stale one from NFS may.
  std::string hidden_name;

  int listings = 0;

  absl::StatusOr<std::unique_ptr<Handle>> Open(
      const std::string& path) override {
    return Wrap(Call([&] { return Real().Open(path); }), path);
  }

  absl::StatusOr<std::unique_ptr<Handle>> Create(
      const std::string& path) override {
    return Wrap(Call([&] { return Real().Create(path); }), path);
  }

  absl::Status Link(const std::string& from, const std::string& to) override {
    if (before_link) std::exchange(before_link, nullptr)();
    return Call([&] { return Named(from, to, Real().Link(from, to)); });
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    return Call([&] { return Named(from, to, Real().Rename(from, to)); });
  }

  absl::Status Remove(const std::string& path) override {
    return Call([&] { return Real().Remove(path); });
  }

  absl::Status MakeDirectory(const std::string& path) override {
    return Call([&] {
      // Nothing in the staging directory needs to last.
      if (std::filesystem::exists(path) || path.ends_with("/staging")) {
        return Real().MakeDirectory(path);
      }
      return Named("", path, Real().MakeDirectory(path));
    });
  }

  absl::Status SyncDirectory(const std::string& path) override {
    return Call([&] {
      unflushed_.erase(path);
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path) override {
    ++listings;
    auto names = Call([&] { return Real().List(path); });
    if (names.ok()) std::erase(*names, hidden_name);
    return names;
  }

 private:
  class FaultyHandle : public Handle {
   public:
    FaultyHandle(FaultyFileSystem& owner, std::unique_ptr<Handle> real,
                 std::string path)
        : owner_(owner), real_(std::move(real)), path_(std::move(path)) {}

    absl::StatusOr<FileStat> Stat() const override {
      return owner_.Call([&] { return real_->Stat(); });
    }

    absl::Status ReadAt(int64_t offset, MutableByteSpan out) const override {
      return owner_.Call([&] { return real_->ReadAt(offset, out); });
    }

    absl::Status WriteAt(int64_t offset, ByteSpan bytes) override {
      owner_.dirty_files_.insert(path_);
      return owner_.Call([&] { return real_->WriteAt(offset, bytes); });
    }

    absl::Status Sync() override {
      return owner_.Call([&] {
        owner_.dirty_files_.erase(path_);
        return absl::OkStatus();
      });
    }

    absl::StatusOr<bool> HasWriter() const override {
      return owner_.Call([&] { return real_->HasWriter(); });
    }

   private:
    FaultyFileSystem& owner_;
    std::unique_ptr<Handle> real_;
    std::string path_;
  };

  template <typename Function>
  std::invoke_result_t<Function> Call(const Function& function) {
    const bool strikes = countdown_-- == 0;
    struck_ |= strikes;
    if (!strikes && !(struck_ && fault_ == Fault::kFailsForGood)) {
      return function();
    }
    if (fault_ == Fault::kFailsWhenDone) function().IgnoreError();
    return FileError(error_, "use", "the volume");
  }

  absl::StatusOr<std::unique_ptr<Handle>> Wrap(
      absl::StatusOr<std::unique_ptr<Handle>> real, const std::string& path) {
    if (!real.ok()) return real.status();
    return std::make_unique<FaultyHandle>(*this, *std::move(real), path);
  }

  absl::Status Named(const std::string& from, const std::filesystem::path& to,
                     absl::Status status) {
    EXPECT_FALSE(dirty_files_.contains(from)) << to << " is named unflushed";
    // A name in staging/ is temporary, and need not outlast a crash.
    if (status.ok() && to.parent_path().filename() != "staging") {
      unflushed_.insert(to.parent_path());
    }
    return status;
  }

  Fault fault_ = Fault::kFails;
  int countdown_ = -1;
  int error_ = 0;
  bool struck_ = false;
  std::set<std::string> dirty_files_;
  std::set<std::string> unflushed_;
};

}  // namespace posenc

#endif  // POSENC_TESTS_CORE_STORE_FAULTY_FILE_SYSTEM_H_
