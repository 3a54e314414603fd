// Messages about the tensors of a file that has several.

#ifndef POSENC_CORE_FORMATS_LISTING_H_
#define POSENC_CORE_FORMATS_LISTING_H_

#include <string>

#include "absl/functional/function_ref.h"
#include "core/base/status.h"
#include "core/base/text.h"

namespace posenc {

// The first few of `count` tensors, each as `describe` gives it.
inline std::string ListSome(size_t count,
                            absl::FunctionRef<std::string(size_t)> describe) {
  constexpr size_t kEnoughText = 800;
  if (count == 0) return "no tensors";
  std::string list = describe(0);
  for (size_t i = 1; i < count; ++i) {
    if (list.size() > kEnoughText) {
      return absl::StrCat(list, " and ", count - i, " more");
    }
    absl::StrAppend(&list, ", ", describe(i));
  }
  return list;
}

inline absl::Status NoSuchTensor(absl::string_view name,
                                 absl::string_view list) {
  return absl::NotFoundError(
      absl::StrCat("it has no tensor ", Quote(name), "; it holds ", list));
}

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_LISTING_H_
