#ifndef POSENC_CORE_FORMATS_TABLE_NAMES_H_
#define POSENC_CORE_FORMATS_TABLE_NAMES_H_

#include <string>
#include <vector>

namespace posenc {

struct TableNames {
  std::string table;  // Or its cosines.
  std::string sines;  // Empty if the file has none.
};

// Pairs a tensor such as "freqs_cos" with "freqs_sin", among the `names` of a
// file. If none is `chosen` and the file has just one such pair, it takes that.
TableNames FindTableNames(const std::vector<std::string>& names,
                          const std::string& chosen);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_TABLE_NAMES_H_
