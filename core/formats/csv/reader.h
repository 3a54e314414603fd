#ifndef POSENC_CORE_FORMATS_CSV_READER_H_
#define POSENC_CORE_FORMATS_CSV_READER_H_

#include "absl/status/statusor.h"
#include "core/formats/file_format.h"
#include "core/formats/input_tensor.h"

namespace posenc {

// Parses a whole CSV into a scratch file, of 8 bytes for each value. It applies
// all of `options` but the shape. Errors name the file, line and column.
absl::StatusOr<InputTensor> ReadCsv(const InputFile& input,
                                    const ReadOptions& options);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_READER_H_
