#ifndef POSENC_CORE_STORE_RANDOM_NAME_H_
#define POSENC_CORE_STORE_RANDOM_NAME_H_

#include <random>
#include <string>

#include "absl/strings/str_format.h"

namespace posenc {

// Sixteen hexadecimal digits. They come straight from the system, because
// processes that were forked from one parent would share a generator's state.
inline std::string RandomName() {
  std::random_device random;
  return absl::StrFormat("%08x%08x", random(), random());
}

}  // namespace posenc

#endif  // POSENC_CORE_STORE_RANDOM_NAME_H_
