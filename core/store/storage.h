#ifndef POSENC_CORE_STORE_STORAGE_H_
#define POSENC_CORE_STORE_STORAGE_H_

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/time/time.h"
#include "core/tensor/bytes.h"

namespace posenc {

// Where a store keeps its files: a directory or a bucket. A key is a path such
// as "tables/gpt2/1.safetensors". Thread-safe. It must outlive what it returns.
class Storage {
 public:
  // For one thread at a time. It is quickest when each read starts where the
  // last one ended.
  class Reader {
   public:
    virtual ~Reader() = default;
    virtual absl::Status ReadAt(int64_t offset, MutableByteSpan out) = 0;
  };

  // A file as it was when it was opened. If its key is replaced, reads give the
  // old bytes or fail with kNotFound. Thread-safe.
  class File {
   public:
    virtual ~File() = default;
    virtual int64_t size() const = 0;
    virtual bool is_remote() const = 0;
    virtual std::unique_ptr<Reader> NewReader() const = 0;
  };

  // A file that is being written and has no key yet. For one thread at a time.
  class NewFile {
   public:
    virtual ~NewFile() = default;

    // Each byte is written once, in any order.
    virtual absl::Status WriteAt(int64_t offset, ByteSpan bytes) = 0;

    // Comes after the last write. The result may outlive this object.
    virtual absl::StatusOr<std::shared_ptr<const File>> Finish() = 0;

    // Gives the finished file a key in one step, or fails with kAlreadyExists.
    // After any failure the key may be this file's all the same, because a
    // reply can be lost.
    virtual absl::Status CreateAs(const std::string& key) = 0;

    // What the writes keep in memory.
    virtual int64_t memory_bytes() const { return 0; }
  };

  virtual ~Storage() = default;

  // The directory or the URL, for messages.
  virtual const std::string& location() const = 0;

  // Whether each call is a request over a network.
  virtual bool is_remote() const = 0;

  // Fails with kNotFound if there is no such key.
  virtual absl::StatusOr<std::shared_ptr<const File>> Open(
      const std::string& key) = 0;

  // The files and folders directly in `folder`, in any order. A folder that
  // does not exist is empty.
  virtual absl::StatusOr<std::vector<std::string>> List(
      const std::string& folder) = 0;

  // Comes before Stage() and Replace(). It also removes what dead writers left.
  // `is_new` says that nothing has been stored here yet.
  virtual absl::Status PrepareToWrite(bool is_new) = 0;

  virtual absl::StatusOr<std::unique_ptr<NewFile>> Stage(int64_t size) = 0;

  // Puts a tombstone in a file's place, in one step.
  virtual absl::Status Replace(const std::string& key,
                               const std::string& tombstone) = 0;

  // Makes `key` outlast a power cut, whoever created or replaced it.
  virtual absl::Status Sync(const std::string& key) = 0;

  // Fails if it could never hold a store. Otherwise returns why it takes no
  // writes now, as in "is read-only", or nothing if it does.
  virtual absl::StatusOr<std::string> Probe() = 0;
};

// The file that marks a store, and has its format's number.
inline constexpr const char* kFormatKey = "posenc-store-format";

// Told of each request to an object store, such as "GetObject", when it has
// ended. It is called from several threads.
using RequestObserver = std::function<void(
    const char* operation, absl::StatusCode code, absl::Duration time)>;

}  // namespace posenc

#endif  // POSENC_CORE_STORE_STORAGE_H_
