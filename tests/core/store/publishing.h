// Small float32 tables, put into a store and read back.

#ifndef POSENC_TESTS_CORE_STORE_PUBLISHING_H_
#define POSENC_TESTS_CORE_STORE_PUBLISHING_H_

#include <cstdint>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "core/base/status.h"
#include "core/store/publication.h"
#include "core/store/store.h"
#include "core/tensor/tensor.h"
#include "core/tensor/tensor_info.h"
#include "tests/support/matchers.h"

namespace posenc {

inline constexpr v1::TensorRole kPosition = v1::TENSOR_ROLE_POSITION;
inline constexpr v1::TensorRole kToken = v1::TENSOR_ROLE_TOKEN;

using Floats = std::vector<float>;
using FloatsByRole = std::map<v1::TensorRole, Floats>;

inline Floats Counting(int64_t count, float first = 0) {
  Floats values(count);
  std::iota(values.begin(), values.end(), first);
  return values;
}

inline Floats FloatsOf(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

// A publication with all its rows appended. `target` is a NewVersion as text.
inline absl::StatusOr<Publication> Upload(Store& store,
                                          const std::string& target,
                                          const FloatsByRole& tensors,
                                          int64_t dim = 1) {
  std::vector<v1::RoleTensor> declared;
  for (const auto& [role, values] : tensors) {
    declared.emplace_back().set_role(role);
    *declared.back().mutable_info() =
        MakeTensorInfo(v1::DTYPE_FLOAT32, {std::ssize(values) / dim, dim});
  }
  POSENC_ASSIGN_OR_RETURN(
      Publication publication,
      Publication::Begin(store, Proto<v1::NewVersion>(target), declared));
  for (const auto& [role, values] : tensors) {
    POSENC_RETURN_IF_ERROR(publication.Append(role, AsBytes(values)));
  }
  return publication;
}

// The number of the new version.
inline absl::StatusOr<int64_t> Finish(Publication& publication) {
  while (!publication.result().has_value()) {
    POSENC_RETURN_IF_ERROR(publication.Step());
  }
  return publication.result()->version();
}

inline absl::StatusOr<int64_t> Publish(Store& store, const std::string& target,
                                       const FloatsByRole& tensors,
                                       int64_t dim = 1) {
  POSENC_ASSIGN_OR_RETURN(Publication publication,
                          Upload(store, target, tensors, dim));
  return Finish(publication);
}

inline absl::StatusOr<FloatsByRole> Contents(const Store& store,
                                             const std::string& name,
                                             int64_t number = 0) {
  POSENC_ASSIGN_OR_RETURN(const auto version, store.Open(name, number));
  FloatsByRole contents;
  for (const v1::RoleTensor& tensor : version->info().tensors()) {
    POSENC_ASSIGN_OR_RETURN(const Tensor values,
                            Tensor::ReadFrom(*version->Read(tensor.role())));
    contents[tensor.role()] = FloatsOf(values);
  }
  return contents;
}

// Such as {"a@1", "b@2"}.
inline std::vector<std::string> Labels(const v1::ListVersionsResponse& page) {
  std::vector<std::string> labels;
  for (const v1::TableVersion& version : page.versions()) {
    labels.push_back(absl::StrCat(version.name(), "@", version.version()));
  }
  return labels;
}

}  // namespace posenc

#endif  // POSENC_TESTS_CORE_STORE_PUBLISHING_H_
