#include "core/inspect/diagnose/common/bad_values.h"

#include <algorithm>
#include <cmath>

namespace posenc::diagnose {

void BadValues::Add(int64_t row, int channel, double seen_value,
                    double expected_value) {
  if (values++ == 0) {
    first_row = row;
    first_channel = channel;
    seen = seen_value;
    expected = expected_value;
  }
  rows += row != last_row;
  last_row = row;
  max_error = std::max(max_error, std::abs(seen_value - expected_value));
}

void BadValues::Append(const BadValues& later) {
  if (!later) return;
  if (!*this) {
    *this = later;
    return;
  }
  values += later.values;
  rows += later.rows;
  last_row = later.last_row;
  max_error = std::max(max_error, later.max_error);
}

}  // namespace posenc::diagnose
