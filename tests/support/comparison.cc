#include "tests/support/comparison.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <memory>

#include "absl/strings/str_format.h"
#include "core/base/status.h"
#include "core/numerics/simd/dispatch.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/support/reference.h"

namespace posenc {
namespace {

bool MeetsContract(v1::Dtype dtype, double actual, double expected,
                   double scale) {
  if (dtype == v1::DTYPE_FLOAT64) {
    return std::abs(actual - expected) <= 1e-14 * std::abs(scale);
  }
  return std::bit_cast<uint64_t>(actual) == std::bit_cast<uint64_t>(expected);
}

}  // namespace

Sample Sample::Random(const v1::EncodingSpec& spec, int rows,
                      RandomSpecs& random) {
  const int axes =
      std::max({1, spec.grid().axes_size(), spec.rotary().axes().pairs_size()});
  const int64_t kind = random.Integer(axes > 1 ? 2 : 0, 3);
  if (kind == 0) return Range(spec, random.Integer(-rows, 3), rows);
  if (kind == 1) return Range(spec, random.IntegerPosition(rows), rows);
  Sample sample = {.spec = spec, .positions = {.axes = axes}};
  for (int i = 0; i < rows * axes; ++i) {
    sample.positions.coordinates.push_back(kind == 2 ? random.IntegerPosition()
                                                     : random.RealPosition());
  }
  return sample;
}

Sample Sample::Range(const v1::EncodingSpec& spec, int64_t first, int rows) {
  Sample sample = {.spec = spec, .is_range = true};
  for (int i = 0; i < rows; ++i) {
    sample.positions.coordinates.push_back(first + i);
  }
  return sample;
}

absl::StatusOr<std::string> ComputeSample(const Sample& sample,
                                          v1::Dtype dtype) {
  POSENC_ASSIGN_OR_RETURN(const CheckedSpec spec,
                          CheckedSpec::Create(sample.spec));
  POSENC_ASSIGN_OR_RETURN(const std::unique_ptr<Encoding> encoding,
                          spec.Plan());
  const int64_t rows = sample.positions.size();
  const int64_t bytes =
      rows * ElementCount(spec.signature().row_shape) * DtypeSize(dtype);
  const std::string guard(64 + DtypeSize(dtype), '\xA5');
  std::string memory = guard + std::string(bytes, '\xA5') + guard;
  auto* out = reinterpret_cast<std::byte*>(&memory[guard.size()]);
  POSENC_RETURN_IF_ERROR(
      sample.is_range
          ? encoding->FillRange(
                static_cast<int64_t>(sample.positions.coordinates[0]), rows,
                dtype, out)
          : encoding->FillAt(sample.positions, dtype, out));
  if (!memory.starts_with(guard) || !memory.ends_with(guard)) {
    return absl::InternalError("the kernel wrote outside its rows");
  }
  return memory.substr(guard.size(), bytes);
}

absl::StatusOr<int64_t> CompareWithReference(const Sample& sample,
                                             int reference_bits) {
  const reference::Evaluator evaluator(sample.spec, reference_bits);
  const auto& [coordinates, axes] = sample.positions;
  std::vector<std::vector<reference::Big>> rows;
  for (auto first = coordinates.begin(); first != coordinates.end();
       first += axes) {
    std::vector<double> position(first, first + axes);
    position.resize(evaluator.axes(), position[0]);
    rows.push_back(evaluator.Row(position));
  }
  const size_t width = rows[0].size();

  for (const v1::Dtype dtype : {v1::DTYPE_FLOAT32, v1::DTYPE_FLOAT16,
                                v1::DTYPE_BFLOAT16, v1::DTYPE_FLOAT64}) {
    std::vector<double> expected;
    for (const auto& row : rows) {
      for (const reference::Big& value : row) {
        expected.push_back(reference::Round(value, dtype));
      }
    }
    std::string verified;
    for (const std::string& target : AvailableSimdTargets()) {
      POSENC_RETURN_IF_ERROR(ForceSimdTarget(target));
      POSENC_ASSIGN_OR_RETURN(const std::string bytes,
                              ComputeSample(sample, dtype));
      if (bytes.size() != expected.size() * DtypeSize(dtype)) {
        return absl::InternalError("the rows have the wrong width");
      }
      if (bytes == verified) continue;
      for (size_t i = 0; i < expected.size(); ++i) {
        const double actual = reference::Decode(dtype, bytes.data(), i);
        const double scale =
            sample.spec.has_alibi() ? expected[i] : evaluator.amplitude();
        if (MeetsContract(dtype, actual, expected[i], scale)) continue;
        return absl::InternalError(absl::StrFormat(
            "%s on %s, position %a, channel %d: %a, not %a, for %s",
            DtypeName(dtype), target, coordinates[i / width * axes], i % width,
            actual, expected[i], sample.spec.ShortDebugString()));
      }
      verified = bytes;
    }
  }
  POSENC_RETURN_IF_ERROR(ForceSimdTarget(AvailableSimdTargets().front()));
  return rows.size() * width;
}

}  // namespace posenc
