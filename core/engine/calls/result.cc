#include "core/engine/calls/result.h"

#include <cmath>
#include <limits>

#include "core/base/limits.h"
#include "core/base/status.h"
#include "core/base/text.h"
#include "core/tensor/tensor_info.h"

namespace posenc {

absl::Status CheckResultSize(const v1::TensorInfo& result) {
  const absl::StatusOr<int64_t> bytes = ByteSize(result);
  if (bytes.ok() && *bytes <= kMaxResponseBytes) return absl::OkStatus();
  return InvalidArgument("the result would be ", FormatTensorInfo(result),
                         ", past the limit of ", FormatBytes(kMaxResponseBytes),
                         " per response; ask for fewer rows in each call");
}

absl::Status CheckBufferSize(absl::string_view name, int64_t bytes,
                             const v1::TensorInfo& tensor) {
  POSENC_ASSIGN_OR_RETURN(const int64_t needed, ByteSize(tensor));
  if (bytes == needed) return absl::OkStatus();
  return InvalidArgument(name, " has ", bytes, " bytes, but ",
                         FormatTensorInfo(tensor), " takes ", needed);
}

absl::Status CheckScale(double scale) {
  if (std::abs(scale) <= std::numeric_limits<float>::max()) {
    return absl::OkStatus();
  }
  return InvalidArgument("scale is ", FormatReal(scale),
                         "; use a finite number within float32's range");
}

v1::ResultHeader MakeResultHeader(const CheckedSpec& spec,
                                  const v1::TensorInfo& result) {
  v1::ResultHeader header;
  *header.mutable_tensor() = result;
  *header.mutable_spec() = spec.normalized();
  header.set_fingerprint(spec.fingerprint());
  return header;
}

absl::Status CheckResume(const v1::Resume& resume,
                         const std::string& fingerprint, int64_t rows) {
  if (resume.fingerprint().empty()) {
    return InvalidArgument(
        "resume.fingerprint is empty; copy it from the response header");
  }
  if (resume.fingerprint() != fingerprint) {
    return absl::AbortedError(
        absl::StrCat("resume.fingerprint is ", Quote(resume.fingerprint()),
                     ", but this server's is ", Quote(fingerprint),
                     ", so its rows may differ; start again from row 0"));
  }
  if (resume.first_row() < 0 || resume.first_row() > rows) {
    return InvalidArgument("resume.first_row is ", resume.first_row(),
                           "; use a row from 0 to ", rows);
  }
  return absl::OkStatus();
}

}  // namespace posenc
