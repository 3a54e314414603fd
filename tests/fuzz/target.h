// The fuzz targets, as plain functions: libFuzzer drives them through main.cc,
// and the quick tests replay their seeds and findings.

#ifndef POSENC_TESTS_FUZZ_TARGET_H_
#define POSENC_TESTS_FUZZ_TARGET_H_

#include <cstddef>
#include <random>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"

namespace posenc::fuzz {

// What a target's mutator works with.
struct Mutation {
  std::minstd_rand random;

  // Changes bytes as the fuzzer does, with its dictionary and its comparisons.
  void (*mutate_bytes)(std::string& bytes);

  size_t Below(size_t count) { return random() % count; }
  bool OneIn(size_t count) { return Below(count) == 0; }

  template <typename Choices>
  auto Pick(const Choices& choices) {
    return choices[Below(std::size(choices))];
  }
};

struct Target {
  std::string name;

  // Takes any bytes, and aborts if a promise is broken. Returns whether the
  // product accepted them.
  bool (*run)(const std::string& input);

  // Inputs that the product accepts.
  std::vector<std::string> (*seeds)();

  std::vector<std::string> dictionary;

  // Changes an input but keeps its structure, so that it gets past the first
  // checks. May be null.
  void (*mutate)(std::string& input, Mutation& mutation) = nullptr;
};

Target NpyTarget();
Target NpzTarget();
Target GgufTarget();
Target SafetensorsTarget();
Target CsvTarget();
Target ModelTarget();
Target SpecTarget();
Target WireTarget();

std::vector<Target> AllTargets();

// Aborts unless `holds`.
void Require(bool holds, absl::string_view promise,
             absl::string_view detail = "");

void RequireOk(const absl::Status& status, absl::string_view promise);

template <typename T>
T Required(absl::StatusOr<T> result, absl::string_view promise) {
  RequireOk(result.status(), promise);
  return *std::move(result);
}

// Whether `status` is OK. Otherwise it must be a refusal that blames the input
// and is fit to show: one short line of printable text.
bool Accepted(const absl::Status& status);

}  // namespace posenc::fuzz

#endif  // POSENC_TESTS_FUZZ_TARGET_H_
