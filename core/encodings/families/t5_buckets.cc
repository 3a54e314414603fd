#include "core/encodings/families/t5_buckets.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "core/base/status.h"
#include "core/encodings/field_checks.h"
#include "core/numerics/exact/real.h"
#include "core/tensor/dtype.h"

namespace posenc {
namespace {

bool LooksBothWays(const v1::T5BucketsSpec& spec) {
  return spec.stack() == v1::T5_STACK_ENCODER;
}

int BucketsEachWay(const v1::T5BucketsSpec& spec) {
  return LooksBothWays(spec) ? spec.buckets() / 2 : spec.buckets();
}

class T5Buckets : public Encoding {
 public:
  explicit T5Buckets(const v1::T5BucketsSpec& spec)
      : both_ways_(LooksBothWays(spec)) {
    const int exact = BucketsEachWay(spec) / 2;
    const int wide = BucketsEachWay(spec) - exact;
    for (int distance = 0; distance <= exact; ++distance) {
      starts_.push_back(distance);
    }
    for (int k = 1; k < wide; ++k) {
      starts_.push_back(
          GeometricMean(spec.max_distance(), k, exact, wide - k).ceil);
    }
  }

  absl::Status FillAt(const PositionList& positions, v1::Dtype dtype,
                      std::byte* out) const override {
    const int64_t size = DtypeSize(dtype);
    for (const double position : positions.coordinates) {
      StoreElement(dtype, Bucket(static_cast<int64_t>(position)), out);
      out += size;
    }
    return absl::OkStatus();
  }

  int64_t bytes() const override {
    return sizeof(*this) + starts_.size() * sizeof(int64_t);
  }

 private:
  int Bucket(int64_t position) const {
    if (position > 0 && !both_ways_) return 0;
    const auto after =
        std::upper_bound(starts_.begin(), starts_.end(), std::abs(position));
    return (after - starts_.begin() - 1) + (position > 0 ? starts_.size() : 0);
  }

  bool both_ways_;
  std::vector<int64_t> starts_;  // The least distance of each bucket.
};

}  // namespace

void SetDefaults(v1::T5BucketsSpec& spec) {
  spec.set_buckets(32);
  spec.set_max_distance(128);
}

absl::StatusOr<Signature> Normalize(v1::T5BucketsSpec& spec) {
  constexpr int kMaxBuckets = 1024;
  if (spec.stack() == v1::T5_STACK_UNSPECIFIED) {
    return InvalidArgument("stack is not set; choose encoder or decoder");
  }
  POSENC_RETURN_IF_ERROR(CheckInteger(
      "buckets", spec.buckets(), LooksBothWays(spec) ? 4 : 2, kMaxBuckets));
  POSENC_RETURN_IF_ERROR(CheckInteger("max_distance", spec.max_distance(),
                                      BucketsEachWay(spec) / 2 + 1,
                                      kMaxPosition));
  return Signature{.domain = {.integers_only = true}, .integer_valued = true};
}

absl::StatusOr<std::unique_ptr<Encoding>> Plan(const v1::T5BucketsSpec& spec) {
  return std::make_unique<T5Buckets>(spec);
}

std::string Summarize(const v1::T5BucketsSpec& spec) {
  return absl::StrCat(
      "The ", spec.buckets(), " buckets of a T5 ",
      LooksBothWays(spec) ? "encoder, half of them for later keys"
                          : "decoder, which puts later keys in bucket 0",
      ". Distances below ", BucketsEachWay(spec) / 2,
      " have a bucket each, and the others widen logarithmically up to ",
      spec.max_distance(), ". A row is the bucket of key index - query index.");
}

std::vector<v1::EncodingSpec> UsualBucketSpecs() {
  std::vector<v1::EncodingSpec> specs;
  for (const int buckets : {32, 64, 16, 128, 8, 256}) {
    for (const int distance : {128, 256, 64, 512, 32, 1024}) {
      for (const v1::T5Stack stack :
           {v1::T5_STACK_ENCODER, v1::T5_STACK_DECODER}) {
        v1::T5BucketsSpec& spec = *specs.emplace_back().mutable_t5_buckets();
        spec.set_stack(stack);
        spec.set_buckets(buckets);
        spec.set_max_distance(distance);
      }
    }
  }
  return specs;
}

}  // namespace posenc
