// Lists of numbers on the command line: written out, or in a file.

#ifndef POSENC_CLIENT_CLI_LISTS_H_
#define POSENC_CLIENT_CLI_LISTS_H_

#include <cstdint>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "posenc/v1/positions.pb.h"

namespace posenc::cli {

// The most numbers that a command holds in memory as a list: 2 GiB of them.
inline constexpr int64_t kMaxListLength = int64_t{1} << 28;

// An array of numbers, held as positions of one axis.
struct NumberArray {
  std::vector<int64_t> shape;
  v1::Positions values;  // Integers if all are, and otherwise reals.
};

// Reads "0,5,9", or "0:1,2:3" for [[0, 1], [2, 3]], or else the file of that
// name.
absl::StatusOr<NumberArray> ReadNumbers(const std::string& text);

// As ReadNumbers(), for a list with one axis.
absl::StatusOr<std::vector<int64_t>> ReadIntegers(const std::string& text);
absl::StatusOr<std::vector<double>> ReadReals(const std::string& text);

// Reads "14x14".
absl::StatusOr<std::vector<int64_t>> ParseShape(const std::string& text);

}  // namespace posenc::cli

#endif  // POSENC_CLIENT_CLI_LISTS_H_
