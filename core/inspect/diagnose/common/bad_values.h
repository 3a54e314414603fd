// Where a table is wrong, and by how much.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_BAD_VALUES_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_BAD_VALUES_H_

#include <cstdint>
#include <string>

#include "core/inspect/diagnose/common/tensor_map.h"

namespace posenc::diagnose {

// The values that have one kind of error. True if there are any.
struct BadValues {
  explicit operator bool() const { return values > 0; }

  void Add(int64_t row, int channel, double seen_value, double expected_value);

  // Adds the bad values of later rows.
  void Append(const BadValues& later);

  int64_t values = 0;
  int64_t rows = 0;
  int64_t last_row = -1;
  double max_error = 0;

  // The first of them.
  int64_t first_row = 0;
  int first_channel = 0;
  double seen = 0;
  double expected = 0;

  // In the user's own tensor: the first of them, and their rows in words, as in
  // "head 3". The words are empty if the numbers of the rows say enough.
  Place place;
  std::string where;
};

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_BAD_VALUES_H_
