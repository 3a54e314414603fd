#include "core/formats/npz.h"

#include <fcntl.h>
#include <unistd.h>
#include <zip.h>

#include <algorithm>
#include <cerrno>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/strip.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/header_bytes.h"
#include "core/formats/io/file_error.h"
#include "core/formats/listing.h"
#include "core/formats/npy.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

absl::Status DamagedArchive(absl::string_view cause) {
  return InvalidArgument("the archive is damaged or truncated (", cause,
                         "); save or download it again");
}

absl::StatusOr<std::shared_ptr<zip>> OpenArchive(const File& file) {
  const int descriptor = fcntl(file.descriptor(), F_DUPFD_CLOEXEC, 0);
  if (descriptor < 0) return FileError(errno, "read", "it");
  int code = 0;
  if (zip* const archive = zip_fdopen(descriptor, 0, &code)) {
    return std::shared_ptr<zip>(archive, zip_discard);
  }
  close(descriptor);
  zip_error_t error;
  zip_error_init_with_code(&error, code);
  absl::Status status = DamagedArchive(zip_error_strerror(&error));
  zip_error_fini(&error);
  return status;
}

// Checks a member's entry in the zip directory: its sizes must be possible, and
// within the limits on unpacking.
absl::Status CheckDirectoryEntry(const zip_stat_t& entry,
                                 uint64_t archive_size) {
  if (entry.encryption_method != ZIP_EM_NONE) {
    return InvalidArgument("it is encrypted; unzip it first");
  }
  const bool is_stored = entry.comp_method == ZIP_CM_STORE;
  if (!is_stored && entry.comp_method != ZIP_CM_DEFLATE) {
    return InvalidArgument("it is compressed by method ", entry.comp_method,
                           "; save it with numpy.savez or savez_compressed");
  }
  constexpr uint64_t kDeflateMaxRatio = 1032;
  if (entry.comp_size > archive_size ||
      entry.size > entry.comp_size * (is_stored ? 1 : kDeflateMaxRatio)) {
    return DamagedArchive(absl::StrCat("it claims to hold ", entry.size,
                                       " bytes in ", entry.comp_size,
                                       " of its ", archive_size));
  }
  const auto size = static_cast<int64_t>(entry.size);
  const auto packed = static_cast<int64_t>(entry.comp_size);
  const int64_t limit = std::clamp(packed * kMaxInflationRatio,
                                   kInflatedBytesAtAnyRatio, kMaxInflatedBytes);
  if (is_stored || size <= limit) return absl::OkStatus();
  return InvalidArgument("it would unpack from ", FormatBytes(packed), " to ",
                         FormatBytes(size), ", over the limit of ",
                         FormatBytes(limit),
                         "; save it uncompressed, with numpy.savez");
}

// Reads one member from its start.
class MemberReader {
 public:
  static absl::StatusOr<MemberReader> Open(zip* archive, uint64_t index) {
    zip_file_t* const member = zip_fopen_index(archive, index, 0);
    if (member == nullptr) return DamagedArchive(zip_strerror(archive));
    return MemberReader(member);
  }

  absl::Status Fill(MutableByteSpan out) {
    POSENC_ASSIGN_OR_RETURN(const int64_t count, Read(out));
    if (count == std::ssize(out)) return absl::OkStatus();
    return DamagedArchive("the array is shorter than it claims");
  }

  // libzip verifies the checksum once it sees the end.
  absl::Status ExpectEnd() {
    std::byte extra;
    POSENC_ASSIGN_OR_RETURN(const int64_t count, Read({&extra, 1}));
    if (count == 0) return absl::OkStatus();
    return DamagedArchive("the array is longer than it claims");
  }

 private:
  explicit MemberReader(zip_file_t* member) : member_(member, zip_fclose) {}

  absl::StatusOr<int64_t> Read(MutableByteSpan out) {
    int64_t filled = 0;
    while (filled < std::ssize(out)) {
      const int64_t count =
          zip_fread(member_.get(), out.data() + filled, out.size() - filled);
      if (count < 0) return DamagedArchive(zip_file_strerror(member_.get()));
      if (count == 0) break;
      filled += count;
    }
    return filled;
  }

  std::unique_ptr<zip_file_t, int (*)(zip_file_t*)> member_;
};

absl::StatusOr<StoredTensor> ReadMemberHeader(zip* archive, uint64_t index,
                                              int64_t size) {
  POSENC_ASSIGN_OR_RETURN(MemberReader reader,
                          MemberReader::Open(archive, index));
  std::string start(std::min(size, kMaxNpyHeaderBytes), '\0');
  POSENC_RETURN_IF_ERROR(reader.Fill(AsMutableBytes(start)));
  return ParseNpyHeader(start, size);
}

class MemberSource : public TensorSource {
 public:
  struct Member {
    std::shared_ptr<zip> archive;
    uint64_t index;
    int64_t size;
    std::string name;  // For errors, with the archive's.
  };

  MemberSource(Member member, StoredTensor tensor)
      : member_(std::move(member)),
        tensor_(std::move(tensor)),
        info_(MakeTensorInfo(tensor_.type.read_as, tensor_.shape)) {}

  const v1::TensorInfo& info() const override { return info_; }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    if (unpacked_ == nullptr) {
      POSENC_ASSIGN_OR_RETURN(File copy,
                              File::CreateScratch(member_.name, member_.size));
      POSENC_RETURN_IF_ERROR(WithPrefix(member_.name + ": ", Unpack(copy)));
      unpacked_ =
          OpenStoredTensor(std::make_shared<File>(std::move(copy)), tensor_);
    }
    return unpacked_->Read(offset, out);
  }

 private:
  absl::Status Unpack(File& copy) const {
    POSENC_ASSIGN_OR_RETURN(
        MemberReader reader,
        MemberReader::Open(member_.archive.get(), member_.index));
    std::vector<std::byte> piece;
    for (int64_t done = 0; done < member_.size; done += piece.size()) {
      piece.resize(std::min(kMiB, member_.size - done));
      POSENC_RETURN_IF_ERROR(reader.Fill(AsMutableBytes(piece)));
      POSENC_RETURN_IF_ERROR(copy.WriteAt(done, piece));
    }
    return reader.ExpectEnd();
  }

  Member member_;
  StoredTensor tensor_;
  v1::TensorInfo info_;
  std::unique_ptr<TensorSource> unpacked_;
};

}  // namespace

absl::StatusOr<int64_t> ZipDirectoryBytes(const InputFile& input) {
  // The end record has the size, and a comment of up to 64 KiB follows it. In
  // Zip64, a locator before it points to a second record with the size.
  constexpr size_t kLocatorBytes = 20;
  constexpr size_t kZip64RecordBytes = 56;
  const auto file_size = static_cast<uint64_t>(input.size);
  std::string tail(std::min(input.size, 65 * kKiB), '\0');
  POSENC_RETURN_IF_ERROR(
      input.file->ReadAt(input.size - tail.size(), AsMutableBytes(tail)));

  uint64_t largest = 0;
  for (absl::string_view rest = tail; rest.size() >= kLocatorBytes;
       rest.remove_prefix(1)) {
    uint64_t size = 0;
    if (absl::StartsWith(rest, "PK\5\6")) {
      size = DecodeLength(rest.substr(12, 4));
    } else if (absl::StartsWith(rest, "PK\6\7")) {
      const uint64_t offset = DecodeLength(rest.substr(8, 8));
      if (offset > file_size || file_size - offset < kZip64RecordBytes) {
        continue;
      }
      std::string record(kZip64RecordBytes, '\0');
      POSENC_RETURN_IF_ERROR(
          input.file->ReadAt(offset, AsMutableBytes(record)));
      size = DecodeLength(record.substr(40, 8));
    }
    if (size <= file_size) largest = std::max(largest, size);
  }
  return largest;
}

absl::StatusOr<NpzFile> NpzFile::Open(InputFile input) {
  absl::StatusOr<std::shared_ptr<zip>> archive = OpenArchive(*input.file);
  POSENC_RETURN_IF_ERROR(input.WithFileName(archive.status()));
  NpzFile file(std::move(input), *std::move(archive));

  std::vector<absl::string_view> others;
  const int64_t count = zip_get_num_entries(file.archive_.get(), 0);
  for (int64_t index = 0; index < count; ++index) {
    absl::string_view name =
        absl::NullSafeStringView(zip_get_name(file.archive_.get(), index, 0));
    if (absl::StartsWith(name, "__MACOSX/") ||
        !absl::ConsumeSuffix(&name, ".npy")) {
      others.push_back(name);
    } else if (file.indices_.emplace(name, index).second) {
      file.names_.emplace_back(name);
    } else {
      return file.input_.WithFileName(InvalidArgument(
          "it has two arrays called ", Quote(name), "; save it again"));
    }
  }
  if (file.names_.empty() && !others.empty()) {
    return file.input_.WithFileName(ExplainOtherArchive(others));
  }
  return file;
}

absl::StatusOr<std::unique_ptr<TensorSource>> NpzFile::OpenTensor(
    const std::string& name) const {
  auto found = indices_.find(name);
  if (found == indices_.end()) {
    found = indices_.find(std::string{absl::StripSuffix(name, ".npy")});
  }
  if (found == indices_.end()) {
    return input_.WithFileName(NoSuchTensor(name, ListTensors()));
  }
  const uint64_t index = found->second;
  const auto in_tensor = [&](const absl::Status& status) {
    return input_.WithFileName(
        WithPrefix("tensor " + Quote(name) + ": ", status));
  };
  zip_stat_t entry;
  if (zip_stat_index(archive_.get(), index, 0, &entry) != 0) {
    return in_tensor(DamagedArchive(zip_strerror(archive_.get())));
  }
  POSENC_RETURN_IF_ERROR(in_tensor(CheckDirectoryEntry(entry, input_.size)));
  const auto size = static_cast<int64_t>(entry.size);
  absl::StatusOr<StoredTensor> tensor =
      ReadMemberHeader(archive_.get(), index, size);
  if (!tensor.ok()) {
    // The line of Python that converts a pickle must pick the array too.
    return in_tensor(
        {tensor.status().code(),
         absl::StrReplaceAll(tensor.status().message(),
                             {{"allow_pickle=True)",
                               "allow_pickle=True)[" + Quote(name) + "]"}})});
  }
  return std::make_unique<MemberSource>(
      MemberSource::Member{archive_, index, size,
                           input_.file->name() + ": tensor " + Quote(name)},
      *std::move(tensor));
}

std::string NpzFile::ListTensors() const {
  return ListSome(names_.size(), [this](size_t i) {
    const auto source = OpenTensor(names_[i]);
    return Quote(names_[i]) + " " +
           (source.ok() ? FormatShape((*source)->info().shape())
                        : "(unreadable)");
  });
}

}  // namespace posenc
