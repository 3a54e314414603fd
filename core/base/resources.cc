#include "core/base/resources.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <vector>

#include "absl/algorithm/container.h"
#include "absl/strings/str_split.h"

namespace posenc {
namespace {

// The directories of the process's cgroup for `controller`, and of those above
// it. In a container only the last, the mount itself, may exist.
std::vector<std::filesystem::path> CgroupLevels(const std::string& root,
                                                const std::string& controller) {
  std::vector<std::filesystem::path> levels;
  std::ifstream memberships(root + "/proc/self/cgroup");
  for (std::string line; std::getline(memberships, line);) {
    // NUMBER:CONTROLLERS:PATH, with no controllers in version 2.
    const std::vector<std::string> fields =
        absl::StrSplit(line, absl::MaxSplits(':', 2));
    if (fields.size() != 3) continue;
    const std::vector<std::string> controllers = absl::StrSplit(fields[1], ',');
    std::filesystem::path mount = root + "/sys/fs/cgroup";
    if (!fields[1].empty()) {
      if (!absl::c_linear_search(controllers, controller)) continue;
      mount /= controller;
    }
    for (auto path = std::filesystem::path(fields[2]).relative_path();
         !path.empty(); path = path.parent_path()) {
      levels.push_back(mount / path);
    }
    levels.push_back(mount);
  }
  return levels;
}

// The positive numbers that a file begins with. "No limit" is "max" or -1.
std::vector<int64_t> NumbersIn(const std::filesystem::path& path) {
  std::vector<int64_t> numbers;
  std::ifstream file(path);
  for (int64_t number = 0; file >> number && number > 0;) {
    numbers.push_back(number);
  }
  return numbers;
}

int AllowedProcessors() {
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) {
    return CPU_COUNT(&allowed);
  }
  return std::max<int>(1, sysconf(_SC_NPROCESSORS_ONLN));
}

}  // namespace

Resources Resources::Detect(const std::string& root) {
  Resources resources = {
      .processors = AllowedProcessors(),
      .machine_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE)};

  for (const std::filesystem::path& level : CgroupLevels(root, "memory")) {
    for (const char* name : {"memory.max", "memory.limit_in_bytes"}) {
      for (const int64_t limit : NumbersIn(level / name)) {
        if (limit < resources.cgroup_bytes.value_or(resources.machine_bytes)) {
          resources.cgroup_bytes = limit;
        }
      }
    }
  }
  for (const std::filesystem::path& level : CgroupLevels(root, "cpu")) {
    std::vector<int64_t> quota_and_period;
    for (const char* name :
         {"cpu.max", "cpu.cfs_quota_us", "cpu.cfs_period_us"}) {
      absl::c_copy(NumbersIn(level / name),
                   std::back_inserter(quota_and_period));
    }
    if (quota_and_period.size() != 2) continue;
    resources.processors =
        std::min<int64_t>(resources.processors,
                          (quota_and_period[0] - 1) / quota_and_period[1] + 1);
  }
  return resources;
}

}  // namespace posenc
