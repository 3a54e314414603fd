#include "core/base/version.h"

namespace posenc {

absl::string_view Version() { return POSENC_VERSION; }

}  // namespace posenc
