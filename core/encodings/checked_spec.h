#ifndef POSENC_CORE_ENCODINGS_CHECKED_SPEC_H_
#define POSENC_CORE_ENCODINGS_CHECKED_SPEC_H_

#include <memory>
#include <string>
#include <utility>

#include "absl/status/statusor.h"
#include "core/encodings/encoding.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

class Store;
class StoredVersion;

// A valid spec of any family, with every default filled in. Making one is
// cheap; the costly part is Plan().
class CheckedSpec {
 public:
  // An error begins with the path of the field, such as "spec.rotary.base". A
  // learned spec is looked up in `store`, and "latest" becomes a version
  // number.
  static absl::StatusOr<CheckedSpec> Create(v1::EncodingSpec spec,
                                            const Store* store = nullptr);

  // A learned spec of a version that is already open, whatever name and number
  // `spec` has.
  static absl::StatusOr<CheckedSpec> Of(
      std::shared_ptr<const StoredVersion> version, v1::LearnedSpec spec = {});

  // The raw rows of one tensor of a version: position p reads row p.
  static absl::StatusOr<CheckedSpec> OfTensor(
      std::shared_ptr<const StoredVersion> version, v1::TensorRole role);

  const v1::EncodingSpec& normalized() const { return normalized_; }
  const Signature& signature() const { return signature_; }
  const std::string& fingerprint() const { return fingerprint_; }

  // The version that a learned spec reads. Null in any other family.
  const std::shared_ptr<const StoredVersion>& stored() const { return stored_; }

  // `requested`, or the family's default dtype if it is unspecified. Fails if
  // the family has no values of that dtype.
  absl::StatusOr<v1::Dtype> ChooseDtype(v1::Dtype requested) const;

  // Fails if a frequency is above kMaxFrequency.
  absl::StatusOr<std::unique_ptr<Encoding>> Plan() const;

  std::string Summary() const;

 private:
  CheckedSpec(v1::EncodingSpec normalized, Signature signature,
              std::shared_ptr<const StoredVersion> stored = nullptr);

  v1::EncodingSpec normalized_;
  Signature signature_;
  std::shared_ptr<const StoredVersion> stored_;
  std::string fingerprint_;
};

// Whether a row is one index into a learned table of relative positions.
inline bool HoldsIndices(const v1::EncodingSpec& spec) {
  return spec.has_t5_buckets() || spec.has_relative_index();
}

// Whether the table goes with attention scores, and not with embeddings.
inline bool IsAttentionBias(const v1::EncodingSpec& spec) {
  return spec.has_alibi() || HoldsIndices(spec);
}

}  // namespace posenc

#endif  // POSENC_CORE_ENCODINGS_CHECKED_SPEC_H_
