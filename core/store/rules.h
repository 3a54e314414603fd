// What a table may be called, what it may hold, and what its row rules imply.

#ifndef POSENC_CORE_STORE_RULES_H_
#define POSENC_CORE_STORE_RULES_H_

#include <string>

#include "absl/status/statusor.h"
#include "absl/strings/string_view.h"
#include "core/numerics/resample/resample.h"
#include "core/store/manifest.h"
#include "posenc/v1/store_service.pb.h"

namespace posenc {

// Rejects a name that could escape the directory, or collide with another on a
// case-insensitive file system. The error begins with `field`.
absl::Status CheckTableName(absl::string_view field, const std::string& name);

// Fails unless the tensors are within the limits and the rules fit them.
absl::Status CheckContents(const Manifest& manifest);

// How many positions a version has. Zero without a position tensor.
int64_t Capacity(const Manifest& manifest);

// Checks `request` against a version that has a position tensor, fills in its
// filter, and says which rows become which. An error begins with "resampling".
absl::StatusOr<Resampling> NormalizeResampling(const Manifest& manifest,
                                               v1::Resampling& request);

// "14x14 by bicubic interpolation with aligned corners", for a request whose
// filter is set.
std::string DescribeResampling(const v1::Resampling& request);

}  // namespace posenc

#endif  // POSENC_CORE_STORE_RULES_H_
