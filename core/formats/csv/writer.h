#ifndef POSENC_CORE_FORMATS_CSV_WRITER_H_
#define POSENC_CORE_FORMATS_CSV_WRITER_H_

#include <cstdint>
#include <string>

#include "core/tensor/bytes.h"
#include "posenc/v1/tensor.pb.h"

namespace posenc {

// Turns a tensor into comma-separated text, piece by piece and in any locale.
// Each value gets the fewest digits that read back as the same float32, or as
// the same float64 if it is one.
class CsvEncoder {
 public:
  // The last `line_axes` axes make a line: with 0 each value has its own, and
  // with the tensor's rank or more there is just one.
  CsvEncoder(const v1::TensorInfo& info, int line_axes);

  // The text of the next whole elements.
  std::string Encode(ByteSpan bytes);

 private:
  v1::Dtype dtype_;
  int64_t columns_;
  int64_t column_ = 0;
};

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_WRITER_H_
