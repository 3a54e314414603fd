// Runs posenc's calls. The gRPC server, the in-process C++ client and the
// Python extension need nothing else of core to do so.
//
//   Engine engine({.cache_bytes = kGiB});
//   std::unique_ptr<Job> job = engine.Start(*Engine::FindMethod(path));
//
// The engine listens on no socket, installs no signal handler and changes no
// setting of the process. All work is done on the caller's thread, except the
// requests to a store in a bucket. A WaitLimit bounds the wait for those.

#ifndef POSENC_CORE_ENGINE_ENGINE_H_
#define POSENC_CORE_ENGINE_ENGINE_H_

#include <cstdint>
#include <memory>
#include <string>

#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/limits.h"
#include "core/engine/job.h"
#include "core/engine/result_writer.h"
#include "core/store/remote_wait.h"
#include "core/store/storage.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

class FileSystem;
class Store;
class TableCache;

// One method of one of the services in proto/posenc/v1.
struct Method {
  // A server sets memory aside for a call by its kind.
  enum class Kind {
    kSmall,     // One request, one quick step and one response.
    kDownload,  // One request, and a stream of responses.
    kUpload,    // A stream of requests, or long work.
  };

  absl::string_view service() const;  // Such as "posenc.v1.EncodingService".
  absl::string_view name() const;     // Such as "GetTable".

  absl::string_view path;  // "/SERVICE/NAME", as gRPC has it.
  Kind kind;
  std::unique_ptr<Job> (*new_job)(TableCache& cache, Store& store);
  bool writes = false;  // Whether it changes the store.
};

// Only the store changes a result.
struct EngineOptions {
  // For computed rows, and the plans that they are computed from.
  int64_t cache_bytes = 64 * kMiB;

  // Where learned tables are kept: a directory or s3://BUCKET/PREFIX. The first
  // call that writes makes it. If this is empty, calls that need a store fail.
  std::string store_directory;

  // Null means the operating system's. Another must outlive the engine.
  FileSystem* file_system = nullptr;

  RequestObserver store_observer;
};

// Owns the cache and the store. Thread-safe.
class Engine {
 public:
  explicit Engine(const EngineOptions& options = {});
  ~Engine();

  static absl::Span<const Method> Methods();

  // Null if no method has this path.
  static const Method* FindMethod(absl::string_view path);

  // The engine must outlive the job, and the frames that the job returns.
  std::unique_ptr<Job> Start(const Method& method);

  // GetTable and Encode, with no message for the data. The engine must outlive
  // the writer. FillTable() computes every row afresh, and caches none.

  absl::StatusOr<std::unique_ptr<ResultWriter>> FillTable(
      const v1::GetTableRequest& request);

  // `embeddings` must be aligned for their dtype, and outlive the writer.
  // `token_positions` is empty unless the header declares them.
  absl::StatusOr<std::unique_ptr<ResultWriter>> Apply(
      const v1::EncodeHeader& header, ByteSpan embeddings,
      ByteSpan token_positions);

  // Checks a request, and returns the bytes of cache that its table takes.
  absl::StatusOr<int64_t> CacheBytesFor(const v1::GetTableRequest& request);

  // Builds a table into the cache. Asks `should_stop` after each block.
  absl::Status Warm(const v1::GetTableRequest& request,
                    absl::FunctionRef<bool()> should_stop);

  // Fails if the store could never be used. Otherwise returns why it takes no
  // writes now, as in "is read-only", or nothing if it does.
  absl::StatusOr<std::string> ProbeStore();

  // The version, the instruction set, the limits and the state of the cache.
  v1::ServerInfo Info() const;

 private:
  const std::unique_ptr<Store> store_;
  const std::unique_ptr<TableCache> cache_;
};

// Checks the form of a store's location, and that this build can use it.
absl::Status CheckStoreLocation(const std::string& location);

// $XDG_DATA_HOME/posenc, or else ~/.local/share/posenc. Empty with no home.
std::string DefaultStoreDirectory();

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_ENGINE_H_
