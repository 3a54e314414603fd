// posenc-fuzz, a libFuzzer program. It has these flags besides libFuzzer's:
//
//   --list            Prints the targets' names.
//   --target=NAME     Chooses one.
//   --prepare=DIR     Writes its seeds to DIR/corpus, and DIR/dictionary.

#include <sys/time.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_split.h"
#include "tests/fuzz/target.h"

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace posenc::fuzz {
namespace {

// An input that takes longer counts as a hang. libFuzzer's own limit is on the
// wall clock, which a busy machine passes with no fault of the input's.
constexpr int kMaxCpuSeconds = 30;

Target& Chosen() {
  static Target target;
  return target;
}

void Prepare(const Target& target, const std::filesystem::path& directory) {
  std::filesystem::create_directories(directory / "corpus");
  int number = 0;
  for (const std::string& seed : target.seeds()) {
    std::ofstream(directory / "corpus" / absl::StrCat("seed-", ++number))
        << seed;
  }
  std::ofstream dictionary(directory / "dictionary");
  for (const std::string& word : target.dictionary) {
    dictionary << '"';
    for (const unsigned char c : word) {
      dictionary << absl::StrFormat("\\x%02x", c);
    }
    dictionary << "\"\n";
  }
}

void Initialize(const std::vector<std::string>& arguments) {
  std::map<std::string, std::string> flags;
  for (const std::string& argument : arguments) {
    flags.insert(absl::StrSplit(argument, absl::MaxSplits('=', 1)));
  }
  for (const Target& target : AllTargets()) {
    if (flags.contains("--list")) std::cout << target.name << "\n";
    if (target.name == flags["--target"]) Chosen() = target;
  }
  if (flags.contains("--list")) std::exit(0);
  if (Chosen().name.empty()) {
    std::cerr << "choose a --target=NAME from those that --list prints\n";
    std::exit(2);
  }
  if (flags.contains("--prepare")) {
    Prepare(Chosen(), flags["--prepare"]);
    std::exit(0);
  }
  std::signal(SIGVTALRM, [](int) { std::abort(); });
}

void LimitCpuTime(int seconds) {
  const itimerval timer = {.it_value = {.tv_sec = seconds}};
  setitimer(ITIMER_VIRTUAL, &timer, nullptr);
}

void MutateBytes(std::string& bytes) {
  constexpr size_t kRoom = 64;
  const size_t size = bytes.size();
  bytes.resize(size + kRoom);
  bytes.resize(LLVMFuzzerMutate(reinterpret_cast<uint8_t*>(bytes.data()), size,
                                bytes.size()));
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming,readability-non-const-parameter):
// libFuzzer fixes these declarations.

extern "C" int LLVMFuzzerInitialize(int* argc, char*** argv) {
  Initialize({*argv, *argv + *argc});
  return 0;
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  LimitCpuTime(kMaxCpuSeconds);
  Chosen().run({data, data + size});
  LimitCpuTime(0);
  return 0;
}

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size,
                                          size_t max_size, unsigned seed) {
  Mutation mutation = {std::minstd_rand(seed), MutateBytes};
  if (Chosen().mutate == nullptr || mutation.OneIn(4)) {
    return LLVMFuzzerMutate(data, size, max_size);
  }
  std::string input(data, data + size);
  Chosen().mutate(input, mutation);
  if (input.size() > max_size) return size;
  return std::copy(input.begin(), input.end(), data) - data;
}

// NOLINTEND(readability-identifier-naming,readability-non-const-parameter)

}  // namespace posenc::fuzz
