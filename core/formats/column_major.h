#ifndef POSENC_CORE_FORMATS_COLUMN_MAJOR_H_
#define POSENC_CORE_FORMATS_COLUMN_MAJOR_H_

#include <cstdint>
#include <memory>
#include <string>

#include "core/tensor/stream.h"

namespace posenc {

// The row-major form of `source`, whose bytes run with the first axis fastest.
// `name` is what errors call the file behind it.
//
// The first Read() reorders the whole tensor, in one pass. Up to `run_length`
// squared elements stay in memory. A larger tensor goes to a scratch file, in
// tiles of at most that size that are read and written about `run_length`
// elements at a time, whatever the shape.
std::unique_ptr<TensorSource> FromColumnMajor(
    std::unique_ptr<TensorSource> source, std::string name,
    int64_t run_length = 2048);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_COLUMN_MAJOR_H_
