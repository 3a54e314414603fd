#ifndef POSENC_CORE_ENCODINGS_FAMILIES_WAVE_ENCODING_H_
#define POSENC_CORE_ENCODINGS_FAMILIES_WAVE_ENCODING_H_

#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/base/status.h"
#include "core/encodings/encoding.h"
#include "core/numerics/waves/wave_plan.h"

namespace posenc {

// An encoding whose rows are those of a WavePlan. A position that is a single
// number stands for the same coordinate on every axis.
class WaveEncoding : public Encoding {
 public:
  explicit WaveEncoding(WavePlan plan) : plan_(std::move(plan)) {}

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override;
  absl::Status FillRange(int64_t first, int64_t count, v1::Dtype dtype,
                         std::byte* out) const override;
  void Describe(v1::EncodingDescription& description) const override;
  int64_t bytes() const override { return plan_.bytes(); }

 protected:
  const Waves& waves() const { return plan_.waves(); }
  int64_t RowBytes(v1::Dtype dtype) const;

 private:
  WavePlan plan_;
};

// Plans `waves`, and makes a `Kind` of the plan and any other arguments.
template <typename Kind = WaveEncoding, typename... Arguments>
absl::StatusOr<std::unique_ptr<Encoding>> PlanWaves(
    Waves waves, const Arguments&... arguments) {
  POSENC_ASSIGN_OR_RETURN(WavePlan plan, WavePlan::Create(std::move(waves)));
  return std::make_unique<Kind>(std::move(plan), arguments...);
}

// The parameters of a wave family that diagnosis may fit. An empty one is left
// as it is, and a family ignores those that it has no field for.
struct WaveChanges {
  std::optional<double> base;
  std::optional<double> amplitude;
  std::optional<v1::Layout> layout;

  // One for each axis, or more. An offset replaces the spec's, and a factor
  // multiplies the spec's position scale.
  absl::Span<const double> offsets;
  absl::Span<const double> position_factors;
};

// "sines and cosines interleaved", and so on.
std::string LayoutInWords(v1::Layout layout);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_FAMILIES_WAVE_ENCODING_H_
