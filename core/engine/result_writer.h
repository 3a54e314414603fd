#ifndef POSENC_CORE_ENGINE_RESULT_WRITER_H_
#define POSENC_CORE_ENGINE_RESULT_WRITER_H_

#include <cstddef>
#include <cstdint>
#include <utility>

#include "absl/status/status.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "posenc/v1/encoding_service.pb.h"

namespace posenc {

// A call that has been checked, and writes its result straight into the
// caller's memory. Several threads may write different rows at once.
class ResultWriter {
 public:
  virtual ~ResultWriter() = default;

  const v1::ResultHeader& header() const { return header_; }
  int64_t row_bytes() const { return row_bytes_; }
  int64_t rows() const { return rows_; }

  // Writes `count` rows of the result, from row `first` on, to `out`. That must
  // be aligned for the dtype, and overlap no input.
  virtual absl::Status Write(int64_t first, int64_t count,
                             std::byte* out) const = 0;

 protected:
  ResultWriter(v1::ResultHeader header, int64_t row_values)
      : header_(std::move(header)),
        row_bytes_(row_values * DtypeSize(header_.tensor().dtype())),
        rows_(ElementCount(header_.tensor().shape()) / row_values) {}

 private:
  v1::ResultHeader header_;
  int64_t row_bytes_;
  int64_t rows_;
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_RESULT_WRITER_H_
