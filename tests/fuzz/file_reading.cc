#include "tests/fuzz/file_reading.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/fuzz/target.h"

namespace posenc::fuzz {
namespace {

bool FileAccepted(const absl::Status& status, const std::string& path) {
  if (Accepted(status)) return true;
  Require(absl::IsInvalidArgument(status) || absl::IsNotFound(status),
          "a header that passes lies within its file", status.message());
  Require(absl::StrContains(status.message(), path), "an error names the file",
          status.message());
  return false;
}

void RequireSameInPieces(TensorSource& source, ByteSpan whole) {
  const int64_t size = DtypeSize(source.info().dtype());
  const int64_t step = size * (1 + std::ssize(whole) / size / 3);
  std::vector<std::byte> piece;
  for (int64_t end = std::ssize(whole); end > 0; end -= step) {
    piece.resize(std::min(step, end));
    const int64_t begin = end - std::ssize(piece);
    RequireOk(source.Read(begin, AsMutableBytes(piece)), "a piece can be read");
    Require(whole.subspan(begin, piece.size()) == piece,
            "pieces add up to the whole");
  }
}

}  // namespace

std::optional<FileContents> ReadAsFile(const std::string& bytes,
                                       const ReadOptions& options) {
  File scratch = Required(File::CreateScratch("the input", std::ssize(bytes)),
                          "there is room for the input");
  RequireOk(scratch.WriteAt(0, AsBytes(bytes)), "there is room for the input");
  const std::string path = absl::StrCat("/dev/fd/", scratch.descriptor());
  const absl::StatusOr<TensorFile> file = TensorFile::Open(path, options);
  if (!FileAccepted(file.status(), path)) return std::nullopt;

  std::vector<std::string> names = file->names();
  names.resize(names.size() == 1 ? 1 : std::min<size_t>(names.size(), 3) + 1);
  std::optional<FileContents> last;
  for (const std::string& name : names) {
    const absl::StatusOr<InputTensor> input = file->Read(name);
    if (!FileAccepted(input.status(), path)) continue;
    if (Required(ByteSize(input->source->info()), "a tensor has a size") >
        kMiB) {
      continue;
    }
    absl::StatusOr<Tensor> tensor = Tensor::ReadFrom(*input->source);
    if (!FileAccepted(tensor.status(), path)) continue;
    RequireSameInPieces(*input->source, tensor->bytes());
    last = {file->format(), *std::move(tensor), input->precision};
  }
  return last;
}

void RequireHolds(const std::string& bytes, const Tensor& expected,
                  absl::string_view promise, const ReadOptions& options) {
  const std::optional<FileContents> read = ReadAsFile(bytes, options);
  Require(read.has_value(), promise, "It was refused");
  const v1::TensorInfo& info = read->tensor.info();
  Require(info.SerializeAsString() == expected.info().SerializeAsString(),
          promise, FormatTensorInfo(info));
  const size_t size = DtypeSize(info.dtype());
  for (size_t at = 0; at < expected.bytes().size(); at += size) {
    const ByteSpan found = read->tensor.bytes().subspan(at, size);
    const ByteSpan wanted = expected.bytes().subspan(at, size);
    Require(found == wanted ||
                (std::isnan(ElementAsDouble(info.dtype(), found.data())) &&
                 std::isnan(ElementAsDouble(info.dtype(), wanted.data()))),
            promise, "A value differs");
  }
}

std::vector<Tensor> SeedTensors() {
  std::vector<Tensor> tensors;
  for (const v1::Dtype dtype :
       {v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT16, v1::DTYPE_BFLOAT16,
        v1::DTYPE_FLOAT64, v1::DTYPE_INT32, v1::DTYPE_INT64}) {
    for (const std::vector<int64_t>& shape :
         {std::vector<int64_t>{}, {0, 2}, {3}, {2, 3, 4}}) {
      Tensor& tensor = tensors.emplace_back();
      RequireOk(tensor.Begin(MakeTensorInfo(dtype, shape)), "a seed is made");
      std::vector<std::byte> element(DtypeSize(dtype));
      for (int64_t i = 0; i < ElementCount(shape); ++i) {
        StoreElement(dtype, IsFloat(dtype) ? std::sin(i) : i, element.data());
        RequireOk(tensor.Append(element), "a seed is made");
      }
    }
  }
  return tensors;
}

}  // namespace posenc::fuzz
