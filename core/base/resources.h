#ifndef POSENC_CORE_BASE_RESOURCES_H_
#define POSENC_CORE_BASE_RESOURCES_H_

#include <cstdint>
#include <optional>
#include <string>

namespace posenc {

// The CPUs and memory that this process may use.
struct Resources {
  // Reads cgroups of version 1 or 2, whose limits may be on any level above the
  // process. Tests pass a directory as `root`, in place of "/".
  static Resources Detect(const std::string& root = "");

  int processors = 1;  // By affinity and quota, rounded up.
  int64_t machine_bytes = 0;
  std::optional<int64_t> cgroup_bytes;  // If that is less than the machine's.
};

}  // namespace posenc

#endif  // POSENC_CORE_BASE_RESOURCES_H_
