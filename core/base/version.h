#ifndef POSENC_CORE_BASE_VERSION_H_
#define POSENC_CORE_BASE_VERSION_H_

#include "absl/strings/string_view.h"

namespace posenc {

// This build's version, such as "0.1.0".
absl::string_view Version();

}  // namespace posenc

#endif  // POSENC_CORE_BASE_VERSION_H_
