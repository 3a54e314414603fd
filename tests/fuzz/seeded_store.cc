#include "tests/fuzz/seeded_store.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <string>
#include <utility>
#include <vector>

#include "absl/strings/match.h"
#include "absl/strings/strip.h"
#include "absl/time/clock.h"
#include "core/base/status.h"
#include "core/store/publication.h"
#include "core/tensor/tensor_info.h"
#include "tests/fuzz/messages.h"

namespace posenc::fuzz {
namespace {

constexpr const char* kStoreDirectory = "/store";

class MemoryHandle : public FileSystem::Handle {
 public:
  explicit MemoryHandle(std::shared_ptr<std::string> content)
      : content_(std::move(content)) {}

  absl::StatusOr<FileSystem::FileStat> Stat() const override {
    return FileSystem::FileStat{std::ssize(*content_), absl::Now()};
  }

  absl::Status ReadAt(int64_t offset, MutableByteSpan out) const override {
    Require(offset >= 0 && offset + out.size() <= content_->size(),
            "the store reads within its files");
    std::copy_n(AsBytes(*content_).begin() + offset, out.size(), out.begin());
    return absl::OkStatus();
  }

  absl::Status WriteAt(int64_t offset, ByteSpan bytes) override {
    const size_t end = offset + bytes.size();
    if (end > 3 * kMiB) return absl::ResourceExhaustedError("the disk is full");
    content_->resize(std::max(end, content_->size()));
    std::copy(bytes.begin(), bytes.end(),
              AsMutableBytes(*content_).begin() + offset);
    return absl::OkStatus();
  }

  absl::Status Sync() override { return absl::OkStatus(); }
  absl::StatusOr<bool> HasWriter() const override { return true; }

 private:
  std::shared_ptr<std::string> content_;
};

// A copy shares the files, which the store never changes once they are whole.
class MemoryFileSystem : public FileSystem {
 public:
  absl::StatusOr<std::unique_ptr<Handle>> Open(
      const std::string& path) override {
    POSENC_ASSIGN_OR_RETURN(auto content, Find(path));
    return std::make_unique<MemoryHandle>(std::move(content));
  }

  absl::StatusOr<std::unique_ptr<Handle>> Create(
      const std::string& path) override {
    POSENC_RETURN_IF_ERROR(Add(path, std::make_shared<std::string>()));
    return Open(path);
  }

  absl::Status Link(const std::string& from, const std::string& to) override {
    POSENC_ASSIGN_OR_RETURN(auto content, Find(from));
    return Add(to, std::move(content));
  }

  absl::Status Rename(const std::string& from, const std::string& to) override {
    entries_.erase(to);
    POSENC_RETURN_IF_ERROR(Link(from, to));
    return Remove(from);
  }

  absl::Status Remove(const std::string& path) override {
    POSENC_RETURN_IF_ERROR(Find(path).status());
    entries_.erase(path);
    return absl::OkStatus();
  }

  absl::Status MakeDirectory(const std::string& path) override {
    Add(path, std::make_shared<std::string>()).IgnoreError();
    return absl::OkStatus();
  }

  absl::Status SyncDirectory(const std::string& /*path*/) override {
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<std::string>> List(
      const std::string& path) override {
    POSENC_RETURN_IF_ERROR(Find(path).status());
    std::vector<std::string> names;
    for (const auto& entry : entries_) {
      absl::string_view name = entry.first;
      if (absl::ConsumePrefix(&name, path + "/") &&
          !absl::StrContains(name, '/')) {
        names.emplace_back(name);
      }
    }
    return names;
  }

 private:
  static void RequireInside(const std::string& path) {
    Require((path == "/" || absl::StartsWith(path, kStoreDirectory)) &&
                !absl::StrContains(path + "/", "/../") &&
                !absl::StrContains(path, '\0'),
            "the store stays in its directory", path);
  }

  absl::StatusOr<std::shared_ptr<std::string>> Find(
      const std::string& path) const {
    RequireInside(path);
    const auto found = entries_.find(path);
    if (found == entries_.end()) return absl::NotFoundError("no such file");
    return found->second;
  }

  absl::Status Add(const std::string& path,
                   std::shared_ptr<std::string> content) {
    RequireInside(path);
    return entries_.emplace(path, std::move(content)).second
               ? absl::OkStatus()
               : absl::AlreadyExistsError("the name is taken");
  }

  std::map<std::string, std::shared_ptr<std::string>> entries_;
};

absl::Status PublishSeed(Store& store, const std::string& text, int64_t rows,
                         const std::vector<v1::TensorRole>& roles) {
  v1::NewVersion target;
  ParseText(text, target);
  std::vector<v1::RoleTensor> tensors(roles.size());
  for (size_t i = 0; i < roles.size(); ++i) {
    tensors[i].set_role(roles[i]);
    *tensors[i].mutable_info() = MakeTensorInfo(v1::DTYPE_FLOAT32, {rows, 4});
  }
  std::vector<float> values(rows * 4);
  std::iota(values.begin(), values.end(), 0.5F);
  POSENC_ASSIGN_OR_RETURN(Publication publication,
                          Publication::Begin(store, target, tensors));
  for (const v1::TensorRole role : roles) {
    POSENC_RETURN_IF_ERROR(publication.Append(role, AsBytes(values)));
  }
  while (!publication.result()) POSENC_RETURN_IF_ERROR(publication.Step());
  return absl::OkStatus();
}

const MemoryFileSystem& SeededFiles() {
  static const MemoryFileSystem seeded = [] {
    MemoryFileSystem files;
    Store store(kStoreDirectory, {&files});
    RequireOk(PublishSeed(store, "name: 'text'", 6,
                          {v1::TENSOR_ROLE_POSITION, v1::TENSOR_ROLE_TOKEN,
                           v1::TENSOR_ROLE_TOKEN_TYPE}),
              "a seed is published");
    RequireOk(
        PublishSeed(store, "name: 'image' rules {class_rows: 1 grid: [2, 2]}",
                    5, {v1::TENSOR_ROLE_POSITION}),
        "a seed is published");
    return MemoryFileSystem(files);
  }();
  return seeded;
}

}  // namespace

SeededStore::SeededStore()
    : files_(std::make_unique<MemoryFileSystem>(SeededFiles())),
      store_(kStoreDirectory, {files_.get()}),
      engine_({4 * kMiB, kStoreDirectory, files_.get()}) {}

}  // namespace posenc::fuzz
