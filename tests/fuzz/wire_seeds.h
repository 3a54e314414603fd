#ifndef POSENC_TESTS_FUZZ_WIRE_SEEDS_H_
#define POSENC_TESTS_FUZZ_WIRE_SEEDS_H_

#include <string>
#include <vector>

namespace posenc::fuzz {

struct SeedCall {
  std::string method;
  std::vector<std::string> requests;  // In protobuf's text format.
};

// Calls that succeed on a SeededStore: at least one for every route.
std::vector<SeedCall> SeedCalls();

}  // namespace posenc::fuzz

#endif  // POSENC_TESTS_FUZZ_WIRE_SEEDS_H_
