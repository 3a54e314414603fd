// An input is a serialised DescribeRequest: a spec and a dtype.

#include <algorithm>
#include <cmath>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "core/encodings/checked_spec.h"
#include "core/encodings/spec/known_fields.h"
#include "core/tensor/dtype.h"
#include "core/tensor/tensor_info.h"
#include "tests/fuzz/messages.h"
#include "tests/fuzz/seeded_store.h"
#include "tests/support/comparison.h"

namespace posenc::fuzz {
namespace {

// The domain's two ends and a position near its start, on every axis.
PositionList EdgePositions(const PositionDomain& domain) {
  PositionList list = {.axes = domain.takes_single_numbers ? 1 : domain.axes};
  const auto lowest = static_cast<double>(domain.lowest());
  const auto highest = static_cast<double>(domain.highest());
  const double near = domain.integers_only ? 1 : 1.5;
  for (const double position : {lowest, std::min(near, highest), highest}) {
    list.coordinates.insert(list.coordinates.end(), list.axes, position);
  }
  return list;
}

// The reference has the exact formulas, and is slow.
bool SuitsTheReference(const v1::EncodingSpec& spec, int64_t width) {
  return width <= 16 && !spec.has_learned() && !HoldsIndices(spec) &&
         spec.rotary().compatibility() <= v1::COMPATIBILITY_EXACT &&
         spec.alibi().compatibility() <= v1::COMPATIBILITY_EXACT;
}

void RequireRows(const CheckedSpec& spec, const Encoding& plan,
                 v1::Dtype dtype) {
  const PositionDomain& domain = spec.signature().domain;
  const int64_t width = ElementCount(spec.signature().row_shape);
  const int64_t row_bytes = width * DtypeSize(dtype);
  const PositionList edges = EdgePositions(domain);
  std::vector<std::byte> rows(edges.size() * row_bytes);
  RequireOk(plan.FillAt(edges, dtype, rows.data()), "a plan gives rows");
  for (size_t at = 0; at < rows.size(); at += DtypeSize(dtype)) {
    Require(!std::isnan(ElementAsDouble(dtype, &rows[at])), "no value is NaN",
            spec.normalized().ShortDebugString());
  }

  if (domain.takes_single_numbers && dtype != v1::DTYPE_FLOAT64) {
    const int64_t count = std::min<int64_t>(3, domain.length.value_or(3));
    std::vector<std::byte> range(count * row_bytes);
    RequireOk(plan.FillRange(domain.highest() - count + 1, count, dtype,
                             range.data()),
              "a plan gives a range");
    Require(AsBytes(range).last(row_bytes) == AsBytes(rows).last(row_bytes),
            "a range has the bits of a list",
            spec.normalized().ShortDebugString());
  }

  if (edges.axes == domain.axes &&
      SuitsTheReference(spec.normalized(), width)) {
    const absl::Status compared =
        CompareWithReference({spec.normalized(), edges}, 640).status();
    Require(compared.ok(), "values are correctly rounded", compared.message());
  }
}

bool RunSpec(const std::string& input) {
  v1::DescribeRequest request;
  if (!request.ParseFromString(input) ||
      !Accepted(CheckAllFieldsKnown(request))) {
    return false;
  }
  SeededStore seeded;
  const absl::StatusOr<CheckedSpec> spec =
      CheckedSpec::Create(request.spec(), &seeded.store());
  if (!Accepted(spec.status())) return false;

  const CheckedSpec again =
      Required(CheckedSpec::Create(spec->normalized(), &seeded.store()),
               "a normalized spec is valid");
  Require(again.fingerprint() == spec->fingerprint() &&
              again.normalized().SerializeAsString() ==
                  spec->normalized().SerializeAsString(),
          "normalizing twice changes nothing",
          spec->normalized().ShortDebugString());
  Require(!spec->Summary().empty(), "a spec has a summary");

  const absl::StatusOr<v1::Dtype> dtype = spec->ChooseDtype(request.dtype());
  if (!Accepted(dtype.status())) return false;
  const absl::StatusOr<std::unique_ptr<Encoding>> plan = spec->Plan();
  if (!Accepted(plan.status())) {
    Require(
        absl::StrContains(plan.status().message(), "radians per position") ||
            absl::StrContains(plan.status().message(), "would repeat every"),
        "a valid spec has a plan, unless a frequency is past a limit",
        plan.status().message());
    return false;
  }
  RequireRows(*spec, **plan, *dtype);
  return true;
}

std::vector<std::string> SpecSeeds() {
  std::vector<std::string> seeds;
  for (const v1::EncodingSpec& spec : SeedSpecs()) {
    v1::DescribeRequest request;
    *request.mutable_spec() = spec;
    seeds.push_back(request.SerializeAsString());
  }
  return seeds;
}

void MutateSpec(std::string& input, Mutation& mutation) {
  v1::DescribeRequest request;
  if (!request.ParseFromString(input)) request.Clear();
  MutateMessage(request, mutation);
  input = request.SerializeAsString();
}

}  // namespace

Target SpecTarget() {
  return {"spec", RunSpec, SpecSeeds, WireDictionary(), MutateSpec};
}

}  // namespace posenc::fuzz
