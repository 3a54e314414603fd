// A RoPE scaling changes the frequencies of rotary position embedding, usually
// to extend a model's context. Everything about one scaling is in one file of
// this folder. spec.proto gives the formulas.
//
// To add one, add its message to the `scaling` oneof of RotarySpec, subclass
// RopeScaling in a new file here, and list it in rope_scaling.cc. The compiler
// reports a scaling that is not listed, or that lacks a formula.

#ifndef POSENC_CORE_ENCODINGS_ROPE_SCALINGS_ROPE_SCALING_H_
#define POSENC_CORE_ENCODINGS_ROPE_SCALINGS_ROPE_SCALING_H_

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "absl/status/status.h"
#include "core/encodings/rope_scalings/unscaled.h"
#include "core/numerics/exact/real.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

// The settings of a scaling that keeps the fastest pairs and divides the
// slowest by `factor`, as YaRN and Llama 3 do.
struct ContextExtension {
  double factor = 1;
  int64_t original_length = 0;
};

// What diagnosis has estimated from the frequencies of a table.
struct ScalingEstimate {
  std::optional<ContextExtension> extension;
  std::optional<int> turning_pairs;  // The other pairs have frequency 0.
};

// A scaling has no state. Unless a method says otherwise, its `spec` uses this
// scaling and is normalized.
class RopeScaling {
 public:
  virtual ~RopeScaling() = default;

  // Validation.

  // Sets the scaling's fields that have a default, in an empty `spec`. A
  // released default must never change.
  virtual void SetDefaults(v1::RotarySpec& /*spec*/) const {}

  // Checks the scaling's own message, after the defaults are filled in. An
  // error begins with the name of a field of that message.
  virtual absl::Status Check(const v1::RotarySpec& spec) const = 0;

  // For a scaling that cannot use every positive base.
  virtual absl::Status CheckBase(double /*base*/) const {
    return absl::OkStatus();
  }

  // Whether it is defined when HasUsualFrequencies() is false.
  virtual bool SupportsEveryAxisSplit() const { return false; }

  // Gives all values of `seq_len` that make the same table one value, so that
  // they share a fingerprint and a cache entry.
  virtual void MergeEquivalentLengths(v1::RotarySpec& /*spec*/) const {}

  // Formulas.

  virtual std::vector<Real> Frequencies(const v1::RotarySpec& spec,
                                        PairRange pairs) const = 0;

  // The frequencies of COMPATIBILITY_TRANSFORMERS_FLOAT32. Each operation on
  // floats is one step of that mode's definition, so none may be merged or
  // reordered. Where transformers divides a number by a tensor, PyTorch
  // multiplies by the reciprocal, and so must this.
  virtual std::vector<float> Float32Frequencies(const v1::RotarySpec& spec,
                                                PairRange pairs) const = 0;

  // The attention factor, for a spec that does not set `amplitude`.
  virtual Real Amplitude(const v1::RotarySpec& /*spec*/, int /*bits*/) const {
    return 1;
  }

  // Descriptions.

  // A sentence for `posenc describe`. It may be empty.
  virtual std::string Summary(const v1::RotarySpec& spec) const = 0;

  // Completes "the frequencies have ...", as in "linear scaling by 4".
  // Diagnosis reports a wrong scaling when two of these differ.
  virtual std::string Label(const v1::RotarySpec& spec) const = 0;

  // What diagnosis may fit. Even without these it checks the scaling, and finds
  // a wrong base, a wrong overall factor and a scaling that was left out.

  virtual std::optional<ContextExtension> Extension(
      const v1::RotarySpec& /*spec*/) const {
    return std::nullopt;
  }

  // Other settings of this scaling that code is likely to use by mistake.
  virtual std::vector<v1::RotarySpec> LikelyMistakes(
      const v1::RotarySpec& /*spec*/) const {
    return {};
  }

  // The ways to add this scaling to `unscaled` that agree with `estimate`.
  // Other settings come from `expected`, which may have any scaling.
  virtual std::vector<v1::RotarySpec> Fit(
      const ScalingEstimate& /*estimate*/, const v1::RotarySpec& /*unscaled*/,
      const v1::RotarySpec& /*expected*/) const {
    return {};
  }
};

// A spec without a scaling gets one that changes nothing.
const RopeScaling& ScalingOf(const v1::RotarySpec& spec);

// One for each field of the `scaling` oneof, in that order.
const std::vector<const RopeScaling*>& AllRopeScalings();

// The field that holds the spec's scaling, or null if it has none.
const google::protobuf::FieldDescriptor* ScalingField(
    const v1::RotarySpec& spec);

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_ROPE_SCALINGS_ROPE_SCALING_H_
