// What the targets of the file formats share.

#ifndef POSENC_TESTS_FUZZ_FILE_READING_H_
#define POSENC_TESTS_FUZZ_FILE_READING_H_

#include <optional>
#include <string>
#include <vector>

#include "core/formats/tensor_file.h"
#include "core/tensor/tensor.h"

namespace posenc::fuzz {

struct FileContents {
  FileFormat format;
  Tensor tensor;
  std::optional<PrintedPrecision> precision;
};

// Reads the first few tensors of a file of `bytes`, and gives the last that was
// accepted and is small. Each refusal must name the file, and a tensor must
// read the same whole as in pieces from its end.
std::optional<FileContents> ReadAsFile(const std::string& bytes,
                                       const ReadOptions& options = {});

// Requires that the file of `bytes` holds just `expected`.
void RequireHolds(const std::string& bytes, const Tensor& expected,
                  absl::string_view promise, const ReadOptions& options = {});

// A few of each dtype, with every kind of shape.
std::vector<Tensor> SeedTensors();

}  // namespace posenc::fuzz

#endif  // POSENC_TESTS_FUZZ_FILE_READING_H_
