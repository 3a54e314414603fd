#include "server/http/form.h"

#include <array>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "core/base/flags/shapes.h"
#include "core/base/text.h"
#include "core/formats/io/scratch_in_memory.h"
#include "core/formats/npy.h"
#include "core/formats/npz.h"
#include "core/formats/safetensors_header.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "nlohmann/json.hpp"
#include "server/limits/budget.h"

namespace posenc::http {
namespace {

constexpr std::array kFileFields = {"tensor", "shape", "dtype", "csv-header",
                                    "csv-index"};
constexpr int64_t kMaxFieldBytes = 4 * kKiB;

// At worst, libzip allocates 64 bytes for an extra field of 5.
constexpr int64_t kSwellingFromZip = 16;

// With room for `header`, and for the files' own headers.
constexpr int64_t kMaxFormBytes = kMaxUploadBytes + 2 * kMaxMessageBytes;

std::string FieldName(const std::string& file, absl::string_view field) {
  return file == "file" ? absl::StrCat(field) : absl::StrCat(file, "-", field);
}

// The readers of files suggest the CLI's flags.
std::string WithFieldNames(const std::string& file, absl::string_view text) {
  std::vector<std::pair<std::string, std::string>> names;
  names.reserve(kFileFields.size());
  for (const char* field : kFileFields) {
    names.emplace_back(absl::StrCat(" --", field),
                       " the field " + FieldName(file, field));
  }
  return absl::StrReplaceAll(text, names);
}

absl::Status WithFieldNames(const std::string& file,
                            const absl::Status& status) {
  return {status.code(), WithFieldNames(file, status.message())};
}

// The file that the field `name` goes with, or null.
const std::string* FileOfField(const std::vector<std::string>& files,
                               const std::string& name) {
  for (const std::string& file : files) {
    for (const char* field : kFileFields) {
      if (name == FieldName(file, field)) return &file;
    }
  }
  return nullptr;
}

// What opening a file may keep in memory. A safetensors header may be 100 MB of
// JSON, and a zip directory may fill the file.
absl::StatusOr<int64_t> BytesToOpen(const InputFile& input,
                                    absl::string_view start) {
  const FileFormat format = DetectFormat(start).value_or(FileFormat::kRaw);
  if (format == FileFormat::kSafetensors) {
    return SwollenBytes(SafetensorsDataOffset(start, input.size).value_or(0),
                        kSwellingFromJson);
  }
  if (format != FileFormat::kNpz) return 0;
  POSENC_ASSIGN_OR_RETURN(const int64_t directory, ZipDirectoryBytes(input));
  return SwollenBytes(directory, kSwellingFromZip);
}

// A source whose scratch files stay in memory.
class DisklessSource : public TensorSource {
 public:
  explicit DisklessSource(std::unique_ptr<TensorSource> source)
      : source_(std::move(source)) {}

  const v1::TensorInfo& info() const override { return source_->info(); }

  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    const ScratchInMemory in_memory;
    return source_->Read(offset, out);
  }

 private:
  std::unique_ptr<TensorSource> source_;
};

absl::StatusOr<bool> ParseYesOrNo(const std::string& text) {
  if (text == "yes" || text == "no") return text == "yes";
  return InvalidArgument(Quote(text), " is not yes or no");
}

}  // namespace

absl::StatusOr<Form> Form::Read(Request& request, Call& call,
                                const std::vector<std::string>& files) {
  if (!request.is_form()) {
    return InvalidArgument(request.path(),
                           " takes a form, as with `curl -F file=@table.npy`");
  }
  Form form(call);
  POSENC_RETURN_IF_ERROR(form.ReadParts(request, files));
  for (const auto& [name, value] : form.fields_) {
    const std::string* const file = FileOfField(files, name);
    if (file == nullptr || form.Has(*file)) continue;
    return InvalidArgument("the field ", name, " goes with the part ", *file,
                           "; add that, or leave it out");
  }
  return form;
}

absl::Status Form::ReadParts(Request& request,
                             const std::vector<std::string>& files) {
  int64_t reserved = request.body_bytes().value_or(0);
  if (reserved > kMaxFormBytes) {
    return call_.RefuseAsTooLarge("the body", kMaxUploadBytes);
  }
  POSENC_RETURN_IF_ERROR(call_.Reserve(reserved));

  std::string part;
  const auto start_part = [&](const std::string& name,
                              const std::string& file_name) -> absl::Status {
    part = name;
    if (Has(name) || fields_.contains(name)) {
      return InvalidArgument("the form has two parts called ", name,
                             "; keep one");
    }
    if (absl::c_linear_search(files, name)) {
      const std::string shown = file_name.empty() ? name : file_name;
      const ScratchInMemory in_memory;
      POSENC_ASSIGN_OR_RETURN(File bytes, File::CreateScratch(Quote(shown)));
      files_[name] = {shown, std::make_shared<File>(std::move(bytes))};
    } else if (name == "header" || FileOfField(files, name) != nullptr) {
      fields_[name];
    } else {
      return InvalidArgument("the form has a part called ", Quote(name), "; ",
                             request.path(), " takes header, ",
                             absl::StrJoin(files, ", "), ", and the fields ",
                             absl::StrJoin(kFileFields, ", "));
    }
    return absl::OkStatus();
  };

  int64_t received = 0;
  const auto take = [&](absl::string_view bytes) -> absl::Status {
    call_.record().CountReceived(bytes.size());
    received += bytes.size();
    if (received > kMaxFormBytes) {
      return call_.RefuseAsTooLarge("the body", kMaxUploadBytes);
    }
    if (received > reserved) {  // Only if it is chunked.
      POSENC_RETURN_IF_ERROR(call_.Reserve(kChunkBytes));
      reserved += kChunkBytes;
    }
    if (Has(part)) {
      Upload& upload = files_[part];
      return upload.bytes->WriteAt(
          std::exchange(upload.size, upload.size + bytes.size()),
          AsBytes(bytes));
    }
    std::string& value = fields_[part];
    const int64_t limit = part == "header" ? kMaxMessageBytes : kMaxFieldBytes;
    if (std::ssize(value) + std::ssize(bytes) > limit) {
      return call_.RefuseAsTooLarge("the part " + part, limit);
    }
    value.append(bytes.data(), bytes.size());
    return absl::OkStatus();
  };
  return request.ReadForm(start_part, take);
}

absl::Status Form::ParseHeader(google::protobuf::Message& header) {
  const auto json = fields_.find("header");
  if (json == fields_.end()) return absl::OkStatus();
  const absl::Status status = call_.ParseJson(json->second, header);
  return absl::IsInvalidArgument(status) ? WithPrefix("header: ", status)
                                         : status;
}

std::string Form::TensorName(const std::string& file) const {
  const auto name = fields_.find(FieldName(file, "tensor"));
  return name == fields_.end() ? "" : name->second;
}

absl::StatusOr<ReadOptions> Form::OptionsOf(const std::string& file) const {
  absl::Status status;
  const auto read = [&](const std::string& name, auto parse, auto& option) {
    const auto text = fields_.find(name);
    if (text == fields_.end()) return;
    const auto value = parse(text->second);
    if (value.ok()) option = *value;
    status.Update(WithPrefix(name + ": ", value.status()));
  };
  ReadOptions options;
  read(FieldName(file, "shape"), ParseFileShape, options.shape);
  read(FieldName(file, "dtype"), ParseDtype, options.dtype);
  read(FieldName(file, "csv-header"), ParseYesOrNo, options.csv_header);
  read(FieldName(file, "csv-index"), ParseYesOrNo, options.csv_index);
  // As in the CLI, raw files are like the first unless they say otherwise.
  read("shape", ParseFileShape, options.shape_if_raw);
  read("dtype", ParseDtype, options.dtype_if_raw);
  POSENC_RETURN_IF_ERROR(status);
  return options;
}

absl::StatusOr<TensorFile> Form::Open(const std::string& file) {
  if (!Has(file)) {
    return InvalidArgument("the request has no part called ", file,
                           "; add one, as with `curl -F ", file,
                           "=@table.npy`");
  }
  POSENC_ASSIGN_OR_RETURN(const ReadOptions options, OptionsOf(file));
  Upload& upload = files_[file];
  const InputFile input = {upload.bytes, upload.size, {}, upload.name};
  POSENC_ASSIGN_OR_RETURN(const std::string start,
                          input.ReadStart(kMaxNpyHeaderBytes));
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, BytesToOpen(input, start));
  POSENC_RETURN_IF_ERROR(call_.Reserve(bytes));
  std::optional<TensorFile> opened;
  POSENC_RETURN_IF_ERROR(WithFieldNames(file, call_.Run([&]() -> absl::Status {
    POSENC_ASSIGN_OR_RETURN(opened, TensorFile::Open(input, options));
    const auto as_npy = ParseNpyHeader(start, input.size);
    upload.is_column_major = as_npy.ok() && as_npy->column_major;
    return absl::OkStatus();
  })));
  return *std::move(opened);
}

absl::StatusOr<InputTensor> Form::ReadTensor(const std::string& file,
                                             const TensorFile& opened,
                                             const std::string& name) {
  const Upload& upload = files_.at(file);
  // Each value of a CSV becomes a double, and may be just a separator.
  if (opened.format() == FileFormat::kCsv) {
    POSENC_RETURN_IF_ERROR(call_.Reserve(upload.size * sizeof(double)));
  }
  InputTensor tensor;
  POSENC_RETURN_IF_ERROR(WithFieldNames(file, call_.Run([&]() -> absl::Status {
    const ScratchInMemory in_memory;
    POSENC_ASSIGN_OR_RETURN(tensor, opened.Read(name));
    return absl::OkStatus();
  })));
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(tensor.source->info()));
  if (bytes > kMaxUploadBytes - tensor_bytes_) {
    return call_.RefuseAsTooLarge("the data in the files", kMaxUploadBytes);
  }
  tensor_bytes_ += bytes;
  // The first read may unpack the tensor, and then reorder it.
  if (opened.format() == FileFormat::kNpz || upload.is_column_major) {
    POSENC_RETURN_IF_ERROR(call_.Reserve(2 * bytes));
  }
  tensor.source = std::make_unique<DisklessSource>(std::move(tensor.source));
  for (const std::string& note : tensor.notes) {
    notes_.push_back(WithFieldNames(file, note));
  }
  return tensor;
}

absl::StatusOr<InputTensor> Form::ReadTensor(const std::string& file) {
  POSENC_ASSIGN_OR_RETURN(const TensorFile opened, Open(file));
  return ReadTensor(file, opened, TensorName(file));
}

void Form::AddNotes(Response& response) const {
  if (notes_.empty()) return;
  response.headers["Posenc-Notes"] = nlohmann::json(notes_).dump(
      -1, ' ', /*ensure_ascii=*/true, nlohmann::json::error_handler_t::replace);
}

}  // namespace posenc::http
