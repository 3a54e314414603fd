#include "core/formats/safetensors.h"

#include "absl/strings/match.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/formats/listing.h"
#include "core/formats/stored_tensor.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

absl::string_view ExplainOtherDtype(absl::string_view dtype) {
  if (absl::StartsWith(dtype, "C")) {
    return "complex; save its parts with torch.stack([x.real, x.imag], -2)";
  }
  if (absl::StartsWith(dtype, "F8")) {
    return "float8; convert it with x.float()";
  }
  return "not one that posenc reads; convert it to float32";
}

}  // namespace

absl::StatusOr<SafetensorsFile> SafetensorsFile::Open(const std::string& path) {
  POSENC_ASSIGN_OR_RETURN(InputFile input, InputFile::Open(path));
  return Open(std::move(input));
}

absl::StatusOr<SafetensorsFile> SafetensorsFile::Open(InputFile input) {
  if (input.format != FileFormat::kSafetensors) {
    return input.WithFileName(InvalidArgument(
        "it is not a safetensors file; save it with safetensors' save_file"));
  }
  POSENC_ASSIGN_OR_RETURN(std::string start,
                          input.ReadStart(kSafetensorsLengthBytes));
  const auto data_offset = SafetensorsDataOffset(start, input.size);
  POSENC_RETURN_IF_ERROR(input.WithFileName(data_offset.status()));
  POSENC_ASSIGN_OR_RETURN(start, input.ReadStart(*data_offset));
  auto header = ParseSafetensorsHeader(start, input.size);
  POSENC_RETURN_IF_ERROR(input.WithFileName(header.status()));
  return SafetensorsFile(std::move(input), *std::move(header));
}

const SafetensorsEntry* SafetensorsFile::Find(absl::string_view name) const {
  for (const SafetensorsEntry& entry : entries()) {
    if (entry.name == name) return &entry;
  }
  return nullptr;
}

absl::StatusOr<std::unique_ptr<TensorSource>> SafetensorsFile::OpenTensor(
    absl::string_view name) const {
  const SafetensorsEntry* const entry = Find(name);
  if (entry == nullptr) {
    return input_.WithFileName(NoSuchTensor(name, ListTensors()));
  }
  const auto type = FindStoredType(&StoredType::safetensors_code, entry->dtype);
  if (!type) {
    return input_.WithFileName(
        InvalidArgument("the dtype ", Quote(entry->dtype), " of tensor ",
                        Quote(name), " is ", ExplainOtherDtype(entry->dtype)));
  }
  POSENC_RETURN_IF_ERROR(input_.WithFileName(
      ByteSize(MakeTensorInfo(type->read_as, entry->shape)).status()));
  return OpenStoredTensor(input_.file,
                          {.type = *type,
                           .shape = entry->shape,
                           .offset = header_.data_offset + entry->begin});
}

std::string SafetensorsFile::ListTensors() const {
  return ListSome(entries().size(), [this](size_t i) {
    return Quote(entries()[i].name) + " " + FormatShape(entries()[i].shape);
  });
}

}  // namespace posenc
