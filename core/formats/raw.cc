#include "core/formats/raw.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "core/base/status.h"
#include "core/formats/stored_tensor.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"

namespace posenc {
namespace {

constexpr int64_t kAnyLength = -1;

class ReshapedSource : public TensorSource {
 public:
  ReshapedSource(std::unique_ptr<TensorSource> source, v1::TensorInfo info)
      : source_(std::move(source)), info_(std::move(info)) {}

  const v1::TensorInfo& info() const override { return info_; }
  absl::Status Read(int64_t offset, MutableByteSpan out) override {
    return source_->Read(offset, out);
  }

 private:
  std::unique_ptr<TensorSource> source_;
  v1::TensorInfo info_;
};

// The size of `shape` with its first -1 taken as 1.
absl::StatusOr<int64_t> KnownBytes(v1::Dtype dtype,
                                   absl::Span<const int64_t> shape) {
  std::vector<int64_t> known(shape.begin(), shape.end());
  const auto open = std::find(known.begin(), known.end(), kAnyLength);
  if (open != known.end()) *open = 1;
  return ByteSize(MakeTensorInfo(dtype, known));
}

bool IsOpenEnded(absl::Span<const int64_t> shape) {
  return std::find(shape.begin(), shape.end(), kAnyLength) != shape.end();
}

// `shape` with its -1 filled in, if a tensor of it can take just `bytes`.
std::optional<std::vector<int64_t>> FitShape(v1::Dtype dtype,
                                             absl::Span<const int64_t> shape,
                                             int64_t bytes) {
  const absl::StatusOr<int64_t> known = KnownBytes(dtype, shape);
  if (!known.ok()) return std::nullopt;
  std::vector<int64_t> fitted(shape.begin(), shape.end());
  if (!IsOpenEnded(shape)) {
    return *known == bytes ? std::optional(fitted) : std::nullopt;
  }
  if (*known == 0 || bytes % *known != 0) return std::nullopt;
  std::replace(fitted.begin(), fitted.end(), kAnyLength, bytes / *known);
  return fitted;
}

std::string SuggestDtype(absl::Span<const int64_t> shape, int64_t bytes) {
  if (IsOpenEnded(shape)) return "";
  for (const v1::Dtype dtype :
       {v1::DTYPE_FLOAT16, v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT64}) {
    if (!FitShape(dtype, shape, bytes)) continue;
    return absl::StrCat(": the size is that of ", DtypeName(dtype),
                        dtype == v1::DTYPE_FLOAT16 ? " or bfloat16" : "");
  }
  return "";
}

}  // namespace

std::optional<int64_t> MaxRawBytes(const ReadOptions& options) {
  if (!options.shape || options.dtype == v1::DTYPE_UNSPECIFIED) {
    return std::nullopt;
  }
  if (IsOpenEnded(*options.shape)) return kMaxResponseBytes;
  return KnownBytes(options.dtype, *options.shape).value_or(0);
}

absl::StatusOr<std::unique_ptr<TensorSource>> OpenRaw(
    const InputFile& input, const ReadOptions& options) {
  const std::vector<int64_t>& wanted = *options.shape;
  const absl::StatusOr<int64_t> known = KnownBytes(options.dtype, wanted);
  POSENC_RETURN_IF_ERROR(input.WithFileName(known.status()));
  const auto shape = FitShape(options.dtype, wanted, input.size);
  if (!shape) {
    return input.WithFileName(InvalidArgument(
        "it has ", input.size, " bytes, but ", DtypeName(options.dtype), " ",
        FormatShape(wanted), " takes ",
        IsOpenEnded(wanted) ? "a multiple of " : "", *known,
        "; check --shape and --dtype", SuggestDtype(wanted, input.size)));
  }
  return OpenStoredTensor(
      input.file,
      {.type = *FindStoredType(&StoredType::name, DtypeName(options.dtype)),
       .shape = *shape});
}

absl::StatusOr<std::unique_ptr<TensorSource>> Reshape(
    std::unique_ptr<TensorSource> source, absl::Span<const int64_t> shape) {
  const v1::TensorInfo& info = source->info();
  POSENC_ASSIGN_OR_RETURN(const int64_t bytes, ByteSize(info));
  const auto fitted = FitShape(info.dtype(), shape, bytes);
  if (!fitted) {
    return InvalidArgument("it holds ", FormatTensorInfo(info), ", whose ",
                           ElementCount(info.shape()), " values do not fill ",
                           FormatShape(shape), "; check --shape");
  }
  v1::TensorInfo reshaped = MakeTensorInfo(info.dtype(), *fitted);
  return std::make_unique<ReshapedSource>(std::move(source),
                                          std::move(reshaped));
}

}  // namespace posenc
