#ifndef POSENC_CORE_STORE_STORE_H_
#define POSENC_CORE_STORE_STORE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <string>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/store/location.h"
#include "core/store/pinned_versions.h"
#include "core/store/stored_version.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// The tables in a directory or a bucket. Thread-safe, and any number of
// processes may share them. The store is made by the first Publication, and
// until then reads as empty.
class Store {
 public:
  using Opened = absl::StatusOr<std::shared_ptr<const StoredVersion>>;

  // If OpenStorage() refuses `location`, every call fails with its error. The
  // store must outlive the versions that it opens. What it remembers of its
  // files, it checks again after `recheck_after`.
  explicit Store(const std::string& location,
                 const StorageOptions& options = {},
                 absl::Duration recheck_after = absl::Seconds(30));

  bool is_remote() const { return storage_.ok() && storage().is_remote(); }

  // Opens a version. 0 means the latest.
  Opened Open(const std::string& name, int64_t version = 0) const;

  // The same, but a version of a bucket that has this digest may come from
  // memory. So another process's delete takes up to `recheck_after` to show.
  Opened OpenPinned(const std::string& name, int64_t version,
                    const std::string& digest) const;

  absl::StatusOr<v1::ListVersionsResponse> List(
      const v1::ListVersionsRequest& request) const;

  // Replaces a version, even a damaged one, with a tombstone.
  absl::Status Delete(const std::string& name, int64_t version);

  // Fails if there is no store to use, or if its format is newer.
  absl::Status CheckFormat() const;

  // A server's startup check, as Storage::Probe(). It does not create the
  // store.
  absl::StatusOr<std::string> Probe();

 private:
  friend class Publication;

  // What the last listing of a table, and the calls since, have shown.
  struct Newest {
    int64_t highest = 0;  // Of the numbers in use.
    int64_t latest = 0;   // Of the versions that are not deleted.
    absl::Time listed = absl::InfinitePast();
  };

  static std::string VersionKey(const std::string& name, int64_t number);

  // Only after CheckFormat() has passed.
  Storage& storage() const { return **storage_; }

  // As CheckFormat(), and says whether the format's file is there.
  absl::StatusOr<bool> HasFormatFile() const;

  // Makes the store if there is none yet.
  absl::Status PrepareToWrite();

  // Just `only`, or if that is empty, every table's name in order.
  absl::StatusOr<std::vector<std::string>> NamesToList(
      const std::string& only) const;

  // The numbers that a table has used, deleted ones too, in ascending order.
  absl::StatusOr<std::vector<int64_t>> Numbers(const std::string& name) const;

  // May return a tombstone.
  Opened OpenFile(const std::string& name, int64_t number) const;

  // Passes the file of each number to `visit`, in order, until it returns
  // false. In a bucket, several are opened at once.
  void VisitFiles(
      const std::string& name, absl::Span<const int64_t> numbers,
      absl::FunctionRef<bool(int64_t number, const Opened&)> visit) const;

  // The highest of `numbers` that is not deleted, or null.
  Opened Latest(const std::string& name,
                const std::vector<int64_t>& numbers) const;

  Opened OpenNumber(const std::string& name, int64_t number) const;
  Opened OpenLatest(const std::string& name) const;

  // The latest version, found by trying the numbers after those in `newest`,
  // which it updates. Null if it takes a listing.
  Opened FollowNumbers(const std::string& name, Newest& newest) const;

  const absl::StatusOr<std::unique_ptr<Storage>> storage_;
  const absl::Duration recheck_after_;
  mutable PinnedVersions pinned_;

  mutable std::mutex mutex_;
  mutable std::map<std::string, Newest> newest_;  // Guarded by mutex_.
};

}  // namespace posenc

#endif  // POSENC_CORE_STORE_STORE_H_
