#include "core/formats/file_format.h"

#include <algorithm>
#include <initializer_list>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/npy.h"

namespace posenc {
namespace {

bool StartsWithAny(absl::string_view text,
                   std::initializer_list<absl::string_view> prefixes) {
  return std::any_of(prefixes.begin(), prefixes.end(), [&](auto prefix) {
    return absl::StartsWith(text, prefix);
  });
}

// The format has no signature, but its header length is under 2^32 and JSON
// follows. A byte-order mark passes here, to be refused by name.
bool IsSafetensors(absl::string_view start) {
  return start.size() > 8 && start.substr(4, 4) == std::string(4, '\0') &&
         StartsWithAny(start.substr(8), {"{", " ", "\t", "\r", "\n", "\xEF"});
}

bool IsPickle(absl::string_view start) {
  // Protocols 0 and 1 state no number. These open an array, a dict or a list.
  return StartsWithAny(start, {"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05",
                               "cnumpy", "ctorch", "ccollections\n",
                               "ccopy_reg\n", "(dp0\n", "(lp0\n", "}q", "]q"});
}

bool IsZip(absl::string_view start) {
  return StartsWithAny(start, {"PK\x03\x04", "PK\x05\x06"});
}

bool IsTorchSave(absl::string_view start) {
  // Before PyTorch 1.6 it was a series of pickles, the first a fixed number.
  return IsZip(start) ? absl::StrContains(start, "/data.pkl")
                      : IsPickle(start) &&
                            absl::StrContains(start, "\x6c\xfc\x9c\x46\xf9");
}

absl::string_view ExplainOtherFormat(absl::string_view start) {
  if (start.empty()) return "it is empty; save or download it again";
  if (absl::StartsWith(start, "version https://git-lfs")) {
    return "it is a Git LFS pointer, not the data; fetch that with `git lfs "
           "pull`";
  }
  if (IsTorchSave(start)) {
    return "it is a pickle from torch.save, and loading one can run any code; "
           "convert it in Python: import torch, safetensors.torch as st; "
           "x = torch.load(PATH, 'cpu', weights_only=True); "
           "st.save_file({k: v.contiguous().clone() for k, v in (x if "
           "isinstance(x, dict) else {'tensor': x}).items()}, "
           "'out.safetensors')";
  }
  if (IsPickle(start)) {
    return "it is a pickle, and loading one can run any code; if you trust it, "
           "convert it in Python: import numpy, pickle; "
           "numpy.save('out.npy', pickle.load(open(PATH, 'rb')))";
  }
  if (IsZip(start) && absl::StrContains(start, ".npy")) {
    return "it is a .npz archive; unzip it and name one of the .npy files "
           "inside";
  }
  if (IsZip(start)) return "it is a zip archive; unzip it first";
  if (absl::StartsWith(start, "\x1f\x8b")) {
    return "it is compressed with gzip; unpack it with `gunzip`";
  }
  return "it is neither a .npy nor a .safetensors file; save the tensor with "
         "numpy.save or safetensors' save_file";
}

}  // namespace

absl::StatusOr<FileFormat> FormatOfExtension(const std::string& path) {
  const std::string lower = absl::AsciiStrToLower(path);
  if (absl::EndsWith(lower, ".npy")) return FileFormat::kNpy;
  if (absl::EndsWith(lower, ".safetensors")) return FileFormat::kSafetensors;
  if (absl::EndsWith(lower, ".csv")) return FileFormat::kCsv;
  return InvalidArgument("cannot tell which format to write to ", Quote(path),
                         "; end the name with .npy, .safetensors or .csv");
}

absl::StatusOr<FileFormat> DetectFormat(absl::string_view start) {
  start = start.substr(0, kSignatureBytes);
  if (!start.empty() &&
      absl::StartsWith(kNpyMagic, start.substr(0, kNpyMagic.size()))) {
    return FileFormat::kNpy;
  }
  // This comes before the rest: a header length of 640 begins as a pickle does.
  if (IsSafetensors(start)) return FileFormat::kSafetensors;
  return InvalidArgument(ExplainOtherFormat(start));
}

absl::StatusOr<InputFile> InputFile::Open(const std::string& path) {
  POSENC_ASSIGN_OR_RETURN(File file, File::Open(path));
  std::string start(kSignatureBytes, '\0');
  POSENC_ASSIGN_OR_RETURN(const int64_t count,
                          file.Read(AsMutableBytes(start)));
  start.resize(count);
  const absl::StatusOr<FileFormat> format = DetectFormat(start);
  POSENC_RETURN_IF_ERROR(WithPrefix(file.name() + ": ", format.status()));
  POSENC_ASSIGN_OR_RETURN(File seekable,
                          std::move(file).MakeSeekable(AsBytes(start)));
  POSENC_ASSIGN_OR_RETURN(const int64_t size, seekable.Size());
  return InputFile{std::make_shared<File>(std::move(seekable)), size, *format};
}

absl::StatusOr<std::string> InputFile::ReadStart(int64_t max_bytes) const {
  std::string start(std::min(size, max_bytes), '\0');
  POSENC_RETURN_IF_ERROR(file->ReadAt(0, AsMutableBytes(start)));
  return start;
}

absl::Status InputFile::Blame(const absl::Status& status) const {
  return WithPrefix(file->name() + ": ", status);
}

}  // namespace posenc
