#include "core/formats/file_format.h"

#include <algorithm>
#include <filesystem>
#include <initializer_list>
#include <limits>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_replace.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/io/text_decoder.h"
#include "core/formats/npy.h"

namespace posenc {
namespace {

// The code takes the weights out of a training checkpoint, names nested tensors
// with dots, and copies each, because safetensors refuses tied ones.
constexpr absl::string_view kTorchAdvice =
    "it is a pickle from torch.save, and loading one can run any code; convert "
    "it to CONVERTED_PATH (a pair is taken as cos, sin) in Python: "
    "import torch, safetensors.torch as st; "
    "x = torch.load(PATH, 'cpu', weights_only=True); "
    "x = next((x[k] for k in ('model', 'state_dict', 'model_state_dict') "
    "if isinstance(x, dict) and isinstance(x.get(k), dict)), x); "
    "items = lambda x: x.items() if isinstance(x, dict) else "
    "zip(('cos', 'sin') if len(x) == 2 else range(len(x)), x) "
    "if isinstance(x, (tuple, list)) else (); "
    "flat = lambda x, name: [(name[1:] or 'tensor', x.contiguous().clone())] "
    "if torch.is_tensor(x) else "
    "[t for k, v in items(x) for t in flat(v, f'{name}.{k}')]; "
    "st.save_file(dict(flat(x, '')), CONVERTED_PATH)";

constexpr absl::string_view kWorkbookAdvice =
    "it is a spreadsheet; save the sheet as CSV";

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

// Each signature has three bytes or more, so raw values hardly ever match one.
bool IsPickle(absl::string_view start) {
  if (StartsWithAny(start, {"\x80\x02", "\x80\x03", "\x80\x04", "\x80\x05"})) {
    // The opcodes of a frame, a long, a class, a dict, a list and a tuple.
    return start.find_first_of(
               "\x95\x8a"
               "c}](",
               2) == 2;
  }
  // Protocols 0 and 1 state no number. These open an array, a dict or a list.
  return StartsWithAny(start, {"cnumpy",
                               "ctorch",
                               "ccollections\n",
                               "ccopy_reg\n",
                               "(dp0\n",
                               "(lp0\n",
                               {"}q\0", 3},
                               {"]q\0", 3}});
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

bool HasControlCharacters(absl::string_view text) {
  return std::any_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_iscntrl(c) && !absl::ascii_isspace(c) && c != '\x1A';
  });
}

// Whether text has digits, and something to separate numbers.
bool HasNumbers(absl::string_view text) {
  return text.find_first_of("0123456789") != absl::string_view::npos &&
         text.find_first_of(",; \t\r\n") != absl::string_view::npos;
}

bool IsCsv(absl::string_view start, bool may_be_raw) {
  // Without a byte-order mark, raw 16-bit values could pass for UTF-16.
  std::string text;
  if (const TextDecoder decoder(start); decoder.has_byte_order_mark()) {
    decoder.Append(start, text);
    start = text;
  }
  // Raw bytes may all be printable, as those of the float32 0.7 are, "333?".
  return !HasControlCharacters(start) && (!may_be_raw || HasNumbers(start));
}

// What a file with a known signature is, or "" if it has none.
absl::string_view ExplainOtherFormat(absl::string_view start) {
  if (start.empty()) return "it is empty; save or download it again";
  if (absl::StartsWith(start, "version https://git-lfs")) {
    return "it is a Git LFS pointer, not the data; fetch that with `git lfs "
           "pull`";
  }
  if (IsTorchSave(start)) return kTorchAdvice;
  if (IsPickle(start)) {
    return "it is a pickle, and loading one can run any code; if you trust it, "
           "convert it in Python: import numpy, pickle; "
           "numpy.save('out.npy', pickle.load(open(PATH, 'rb')))";
  }
  if (absl::StartsWith(start, "\x1f\x8b\x08")) {
    return "it is compressed with gzip; unpack it with `gunzip`";
  }
  if (absl::StartsWith(start, "\xD0\xCF\x11\xE0")) return kWorkbookAdvice;
  return "";
}

std::string PythonString(const std::string& text) {
  return "\"" + absl::StrReplaceAll(text, {{"\\", "\\\\"}, {"\"", "\\\""}}) +
         "\"";
}

absl::Status WithPath(const std::filesystem::path& path,
                      const absl::Status& status) {
  if (status.ok()) return status;
  // `store import` reads the config.json beside a file whose name begins with
  // "model". A plain model.safetensors could replace, or hide, real weights.
  const std::filesystem::path converted =
      path.parent_path() /
      ("model-from-" + path.stem().string() + ".safetensors");
  return {status.code(),
          absl::StrCat(Quote(path.string()), ": ",
                       absl::StrReplaceAll(
                           status.message(),
                           {{"(PATH,", "(" + PythonString(path) + ","},
                            {"CONVERTED_PATH", PythonString(converted)}}))};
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

absl::StatusOr<FileFormat> DetectFormat(absl::string_view start,
                                        bool may_be_raw) {
  start = start.substr(0, kSignatureBytes);
  if (!start.empty() &&
      absl::StartsWith(kNpyMagic, start.substr(0, kNpyMagic.size()))) {
    return FileFormat::kNpy;
  }
  // This comes before the rest: a header length may begin as a signature does.
  if (IsSafetensors(start) && (!may_be_raw || start.substr(8, 2) == "{\"")) {
    return FileFormat::kSafetensors;
  }
  if (const absl::string_view other = ExplainOtherFormat(start);
      !other.empty()) {
    return InvalidArgument(other);
  }
  if (IsZip(start)) return FileFormat::kNpz;
  if (IsCsv(start, may_be_raw)) return FileFormat::kCsv;
  if (may_be_raw) return FileFormat::kRaw;
  return InvalidArgument(
      "it is not a .npy, .npz, .safetensors or CSV file; save the tensor with "
      "numpy.save, or for raw bytes give both --shape and --dtype");
}

absl::Status ExplainOtherArchive(absl::Span<const absl::string_view> members) {
  for (const absl::string_view name : members) {
    if (absl::EndsWith(name, "/data.pkl")) return InvalidArgument(kTorchAdvice);
    if (name == "xl/workbook.xml" || name == "content.xml") {
      return InvalidArgument(kWorkbookAdvice);
    }
  }
  return InvalidArgument(
      "it is a zip archive with no .npy file in it; unzip it first");
}

absl::StatusOr<InputFile> InputFile::Open(
    const std::string& path, std::optional<int64_t> max_raw_bytes) {
  POSENC_ASSIGN_OR_RETURN(File file, File::Open(path));
  std::string start(kSignatureBytes, '\0');
  POSENC_ASSIGN_OR_RETURN(const int64_t count,
                          file.Read(AsMutableBytes(start)));
  start.resize(count);
  const absl::StatusOr<FileFormat> format =
      DetectFormat(start, max_raw_bytes.has_value());
  POSENC_RETURN_IF_ERROR(WithPath(path, format.status()));

  int64_t max_bytes = std::numeric_limits<int64_t>::max();
  if (*format == FileFormat::kCsv) max_bytes = kMaxCsvBytes;
  if (*format == FileFormat::kRaw) max_bytes = *max_raw_bytes;
  POSENC_ASSIGN_OR_RETURN(
      File seekable, std::move(file).MakeSeekable(AsBytes(start), max_bytes));
  POSENC_ASSIGN_OR_RETURN(const int64_t size, seekable.Size());
  if (*format == FileFormat::kCsv && size > kMaxCsvBytes) {
    return InvalidArgument(seekable.name(), ": it is ", FormatBytes(size),
                           " of text, over the limit of ",
                           FormatBytes(kMaxCsvBytes),
                           "; save the values as .npy");
  }
  return InputFile{std::make_shared<File>(std::move(seekable)), size, *format,
                   path};
}

absl::StatusOr<std::string> InputFile::ReadStart(int64_t max_bytes) const {
  std::string start(std::min(size, max_bytes), '\0');
  POSENC_RETURN_IF_ERROR(file->ReadAt(0, AsMutableBytes(start)));
  return start;
}

absl::Status InputFile::WithFileName(const absl::Status& status) const {
  return WithPath(path, status);
}

}  // namespace posenc
