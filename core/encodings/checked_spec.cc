#include "core/encodings/checked_spec.h"

#include "core/base/status.h"
#include "core/encodings/families/families.h"
#include "core/encodings/rope_scalings/rope_scaling.h"
#include "core/encodings/spec/defaults.h"
#include "core/encodings/spec/fingerprint.h"
#include "core/store/store.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

v1::EncodingSpec Canonical(v1::EncodingSpec spec) {
  if (spec.has_rotary()) {
    ScalingOf(spec.rotary()).MergeEquivalentLengths(*spec.mutable_rotary());
  }
  return spec;
}

std::string FamilyField(const v1::EncodingSpec& spec) {
  return absl::StrCat("spec.", v1::EncodingSpec::descriptor()
                                   ->FindFieldByNumber(spec.family_case())
                                   ->name());
}

// Errors about the store itself name no field.
absl::Status WithLearnedField(const absl::Status& status) {
  const bool names_field =
      absl::IsInvalidArgument(status) || absl::IsAborted(status);
  return WithPrefix(names_field ? "spec.learned." : "", status);
}

}  // namespace

absl::StatusOr<CheckedSpec> CheckedSpec::Create(v1::EncodingSpec spec,
                                                const Store* store) {
  if (spec.has_learned()) {
    if (store == nullptr) return Store("").CheckFormat();
    const v1::LearnedSpec& learned = spec.learned();
    auto version =
        store->OpenPinned(learned.name(), learned.version(), learned.digest());
    if (!version.ok()) return WithLearnedField(version.status());
    return Of(*std::move(version), learned);
  }
  if (spec.family_case() == v1::EncodingSpec::FAMILY_NOT_SET) {
    return InvalidArgument(
        R"(spec has no family; set one, as in {"sinusoidal": {"dim": 512}})");
  }
  FillDefaults(spec);
  absl::StatusOr<Signature> signature =
      WithFamily(spec, [](auto& family) { return Normalize(family); });
  if (!signature.ok()) {
    return WithPrefix(FamilyField(spec) + ".", signature.status());
  }
  return CheckedSpec(std::move(spec), *std::move(signature));
}

absl::StatusOr<CheckedSpec> CheckedSpec::Of(
    std::shared_ptr<const StoredVersion> version, v1::LearnedSpec spec) {
  v1::EncodingSpec whole;
  *whole.mutable_learned() = std::move(spec);
  FillDefaults(whole);
  absl::StatusOr<Signature> signature =
      Normalize(*whole.mutable_learned(), *version);
  if (!signature.ok()) return WithLearnedField(signature.status());
  return CheckedSpec(std::move(whole), *std::move(signature),
                     std::move(version));
}

absl::StatusOr<CheckedSpec> CheckedSpec::OfTensor(
    std::shared_ptr<const StoredVersion> version, v1::TensorRole role) {
  v1::LearnedSpec spec;
  spec.set_raw_tensor(role);
  return Of(std::move(version), std::move(spec));
}

CheckedSpec::CheckedSpec(v1::EncodingSpec normalized, Signature signature,
                         std::shared_ptr<const StoredVersion> stored)
    : normalized_(std::move(normalized)),
      signature_(std::move(signature)),
      stored_(std::move(stored)),
      fingerprint_(Fingerprint(Canonical(normalized_), signature_.revision)) {}

absl::StatusOr<v1::Dtype> CheckedSpec::ChooseDtype(v1::Dtype requested) const {
  const bool integers = signature_.integer_valued;
  if (requested == v1::DTYPE_UNSPECIFIED) {
    return integers ? v1::DTYPE_INT32 : v1::DTYPE_FLOAT32;
  }
  if (IsFloat(requested) != integers) return requested;
  return InvalidArgument(
      "dtype is ", DtypeName(requested), "; for ", FamilyField(normalized_),
      " use ",
      integers ? "int32 or int64" : "float32, float16, bfloat16 or float64");
}

absl::StatusOr<std::unique_ptr<Encoding>> CheckedSpec::Plan() const {
  if (stored_ != nullptr) return posenc::Plan(normalized_.learned(), stored_);
  v1::EncodingSpec spec = normalized_;
  auto encoding =
      WithFamily(spec, [](const auto& family) { return posenc::Plan(family); });
  if (encoding.ok()) return encoding;
  return WithPrefix(FamilyField(spec) + ": ", encoding.status());
}

std::string CheckedSpec::Summary() const {
  if (stored_ != nullptr) return Summarize(normalized_.learned(), *stored_);
  v1::EncodingSpec spec = normalized_;
  return WithFamily(spec, [](const auto& family) { return Summarize(family); });
}

}  // namespace posenc
