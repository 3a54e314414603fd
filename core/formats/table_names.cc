#include "core/formats/table_names.h"

#include "absl/algorithm/container.h"
#include "absl/container/flat_hash_set.h"
#include "absl/strings/str_replace.h"

namespace posenc {

TableNames FindTableNames(const std::vector<std::string>& names,
                          const std::string& chosen) {
  const absl::flat_hash_set<absl::string_view> all(names.begin(), names.end());
  const auto sines_of = [&](const std::string& name) {
    const std::string other = absl::StrReplaceAll(
        name,
        {{"cosine", "sine"}, {"cos", "sin"}, {"Cos", "Sin"}, {"COS", "SIN"}});
    return other != name && all.contains(other) ? other : "";
  };
  const auto has_sines = [&](const std::string& name) {
    return !sines_of(name).empty();
  };
  const std::string& table =
      chosen.empty() && absl::c_count_if(names, has_sines) == 1
          ? *absl::c_find_if(names, has_sines)
          : chosen;
  return {table, sines_of(table)};
}

}  // namespace posenc
