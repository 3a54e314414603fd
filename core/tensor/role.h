#ifndef POSENC_CORE_TENSOR_ROLE_H_
#define POSENC_CORE_TENSOR_ROLE_H_

#include <array>

#include "absl/strings/string_view.h"
#include "posenc/v1/spec.pb.h"

namespace posenc {

inline constexpr std::array<v1::TensorRole, 3> kTensorRoles = {
    v1::TENSOR_ROLE_POSITION, v1::TENSOR_ROLE_TOKEN,
    v1::TENSOR_ROLE_TOKEN_TYPE};

// What files and people call a tensor of a stored version.
inline absl::string_view RoleName(v1::TensorRole role) {
  switch (role) {
    case v1::TENSOR_ROLE_POSITION:
      return "position";
    case v1::TENSOR_ROLE_TOKEN:
      return "token";
    case v1::TENSOR_ROLE_TOKEN_TYPE:
      return "token_type";
    default:
      return "unspecified";
  }
}

}  // namespace posenc

#endif  // POSENC_CORE_TENSOR_ROLE_H_
