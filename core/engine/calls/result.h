// The checks and the result header of every call that returns a tensor.

#ifndef POSENC_CORE_ENGINE_CALLS_RESULT_H_
#define POSENC_CORE_ENGINE_CALLS_RESULT_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "core/encodings/checked_spec.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// Fails if a result of this dtype and shape is past kMaxResponseBytes.
absl::Status CheckResultSize(const v1::TensorInfo& result);

// Fails unless the buffer called `name` has the size of `tensor`.
absl::Status CheckBufferSize(absl::string_view name, int64_t bytes,
                             const v1::TensorInfo& tensor);

// Fails unless embeddings can be multiplied by `scale` in float32.
absl::Status CheckScale(double scale);

v1::ResultHeader MakeResultHeader(const CheckedSpec& spec,
                                  const v1::TensorInfo& result);

// Fails unless `resume` continues a stream of `rows` with this `fingerprint`.
absl::Status CheckResume(const v1::Resume& resume,
                         const std::string& fingerprint, int64_t rows);

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_RESULT_H_
