// The long checks of the kernels, behind `./dev exactness` and `./dev arm`.

#include <iostream>
#include <memory>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "core/base/flags/command.h"
#include "core/base/status.h"
#include "core/numerics/exact/rounding.h"
#include "core/numerics/simd/dispatch.h"
#include "core/tensor/chunk.h"
#include "tests/support/comparison.h"

namespace posenc {
namespace {

constexpr int kMaxDim = 1200;
constexpr int kRows = 200;

absl::StatusOr<int> Compare(int64_t values, int64_t seed) {
  RandomSpecs random(seed);
  int64_t compared = 0;
  int64_t specs = 0;
  for (; compared < values; ++specs) {
    POSENC_ASSIGN_OR_RETURN(const int64_t count,
                            CompareWithReference(Sample::Random(
                                random.Any(kMaxDim), kRows, random)));
    compared += count;
  }
  std::cout << compared << " values of " << specs
            << " specs equal MPFR's in every dtype on "
            << absl::StrJoin(AvailableSimdTargets(), ", ")
            << "; the slow path ran " << SlowPathCount() << " times\n";
  return kExitOk;
}

// Prints one line for each target. Its last word must be the same everywhere.
absl::StatusOr<int> Digest(int64_t values, int64_t seed) {
  for (const std::string& target : AvailableSimdTargets()) {
    POSENC_RETURN_IF_ERROR(ForceSimdTarget(target));
    RandomSpecs random(seed);
    std::vector<uint64_t> checksums;
    for (int64_t done = 0; done < values;) {
      const Sample sample = Sample::Random(random.Any(kMaxDim), kRows, random);
      for (const v1::Dtype dtype :
           {v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT16, v1::DTYPE_BFLOAT16}) {
        POSENC_ASSIGN_OR_RETURN(const std::string bytes,
                                ComputeSample(sample, dtype));
        checksums.push_back(Checksum(AsBytes(bytes)));
        if (dtype == v1::DTYPE_FLOAT32) done += bytes.size() / sizeof(float);
      }
    }
    std::cout << absl::StrFormat("%s %016x\n", target,
                                 Checksum(AsBytes(checksums)));
  }
  return kExitOk;
}

// Prints the positions from `first` on at which the paper's float32 table of
// width 512 needs the slow path. The kept hard cases come from here.
absl::StatusOr<int> FindHard(int64_t values, int64_t first) {
  constexpr int kDim = 512;
  v1::EncodingSpec paper;
  paper.mutable_sinusoidal()->set_dim(kDim);
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec, CheckedSpec::Create(paper));
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<Encoding> encoding,
                          spec.Plan());
  Buffer row(kDim * sizeof(float));
  for (int64_t position = first; position < first + values / kDim; ++position) {
    const int64_t before = SlowPathCount();
    POSENC_RETURN_IF_ERROR(
        encoding->FillRange(position, 1, v1::DTYPE_FLOAT32, row.data()));
    if (SlowPathCount() > before) std::cout << position << "\n";
  }
  return kExitOk;
}

int Main(int argc, char** argv) {
  int64_t values = 100'000'000;
  int64_t seed = 1;
  Command program("posenc-sweep", "Long checks of the kernels.");
  const auto add = [&](const char* name, const char* what, auto run) {
    Command& command = program.AddSubcommand(name, what);
    command.AddFlag("--values", "N", "How many values (1e8)", &values);
    command.AddFlag("--seed", "N", "The seed, or the first position (1)",
                    &seed);
    command.SetAction([&, run] { return run(values, seed); });
  };
  add("compare", "Compare seeded tables with MPFR", Compare);
  add("digest", "Hash seeded tables, to compare machines", Digest);
  add("find-hard", "Search for values that need the slow path", FindHard);
  return program.Run(argc, argv);
}

}  // namespace
}  // namespace posenc

int main(int argc, char** argv) { return posenc::Main(argc, argv); }
