#include "core/encodings/checked_spec.h"

#include <cstdlib>

#include "core/base/status.h"
#include "core/encodings/alibi.h"
#include "core/encodings/grid.h"
#include "core/encodings/rotary.h"
#include "core/encodings/sinusoidal.h"
#include "core/encodings/t5_buckets.h"
#include "core/spec/defaults.h"
#include "core/spec/fingerprint.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

// Calls `function` with the message of the spec's family, which must be set.
template <typename Function>
auto WithFamily(v1::EncodingSpec& spec, const Function& function) {
  switch (spec.family_case()) {
    case v1::EncodingSpec::kSinusoidal:
      return function(*spec.mutable_sinusoidal());
    case v1::EncodingSpec::kGrid:
      return function(*spec.mutable_grid());
    case v1::EncodingSpec::kRotary:
      return function(*spec.mutable_rotary());
    case v1::EncodingSpec::kAlibi:
      return function(*spec.mutable_alibi());
    case v1::EncodingSpec::kT5Buckets:
      return function(*spec.mutable_t5_buckets());
    case v1::EncodingSpec::kLearned:
    case v1::EncodingSpec::FAMILY_NOT_SET:
      break;
  }
  std::abort();
}

std::string FamilyField(const v1::EncodingSpec& spec) {
  return absl::StrCat("spec.", v1::EncodingSpec::descriptor()
                                   ->FindFieldByNumber(spec.family_case())
                                   ->name());
}

}  // namespace

absl::StatusOr<CheckedSpec> CheckedSpec::Create(v1::EncodingSpec spec,
                                                const Store* /*store*/) {
  if (spec.has_learned()) {
    return absl::FailedPreconditionError("this server has no store");
  }
  if (spec.family_case() == v1::EncodingSpec::FAMILY_NOT_SET) {
    return InvalidArgument(
        R"(spec has no family; set one, as in {"sinusoidal": {"dim": 512}})");
  }
  FillDefaults(spec);
  absl::StatusOr<Signature> signature =
      WithFamily(spec, [](auto& family) { return Pin(family); });
  if (!signature.ok()) {
    return WithPrefix(FamilyField(spec) + ".", signature.status());
  }
  return CheckedSpec(std::move(spec), *std::move(signature));
}

CheckedSpec::CheckedSpec(v1::EncodingSpec pinned, Signature signature,
                         std::shared_ptr<const StoredVersion> stored)
    : pinned_(std::move(pinned)),
      signature_(std::move(signature)),
      stored_(std::move(stored)),
      fingerprint_(Fingerprint(pinned_, signature_.revision)) {}

absl::StatusOr<v1::Dtype> CheckedSpec::ChooseDtype(v1::Dtype requested) const {
  const bool integers = signature_.integer_valued;
  if (requested == v1::DTYPE_UNSPECIFIED) {
    return integers ? v1::DTYPE_INT32 : v1::DTYPE_FLOAT32;
  }
  if (IsFloat(requested) != integers) return requested;
  return InvalidArgument(
      "dtype is ", DtypeName(requested), "; for ", FamilyField(pinned_),
      " use ",
      integers ? "int32 or int64" : "float32, float16, bfloat16 or float64");
}

absl::StatusOr<std::unique_ptr<Encoding>> CheckedSpec::Plan() const {
  v1::EncodingSpec spec = pinned_;
  auto encoding =
      WithFamily(spec, [](const auto& family) { return posenc::Plan(family); });
  if (encoding.ok()) return encoding;
  return WithPrefix(FamilyField(spec) + ": ", encoding.status());
}

std::string CheckedSpec::Summary() const {
  v1::EncodingSpec spec = pinned_;
  return WithFamily(spec, [](const auto& family) { return Summarize(family); });
}

}  // namespace posenc
