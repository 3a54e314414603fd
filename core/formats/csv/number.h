#ifndef POSENC_CORE_FORMATS_CSV_NUMBER_H_
#define POSENC_CORE_FORMATS_CSV_NUMBER_H_

#include <optional>

#include "absl/strings/string_view.h"

namespace posenc {

// A number, and how it was printed.
struct PrintedNumber {
  double value = 0;

  // The digits from the first that is not 0, how many of them are zeros at the
  // end, and the power of ten of the last: 4, 1 and -5 for 0.01230. There are
  // none for a zero or a word.
  int digits = 0;
  int trailing_zeros = 0;
  int last_place = 0;

  // '.' or ',', or 0 if there is none.
  char decimal_mark = 0;

  // Printed with neither a decimal mark nor an exponent, and not as a word.
  bool is_integer = false;

  // Like 1,234 or 12.345, where the mark may just as well group thousands.
  bool may_be_grouped = false;
};

// Reads a decimal number with either mark, in any locale, or one of the words
// nan, NA, inf, infinity, true and false in any case. A minus may be Unicode's,
// and an exponent Fortran's D. A number past the range of float64 is not one.
std::optional<PrintedNumber> ParseNumber(absl::string_view text);

}  // namespace posenc

#endif  // POSENC_CORE_FORMATS_CSV_NUMBER_H_
