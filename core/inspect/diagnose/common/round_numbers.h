// People choose round numbers such as 10000, so among the values that fit the
// data, the one with the fewest digits is the most likely.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_ROUND_NUMBERS_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_ROUND_NUMBERS_H_

#include <string>
#include <vector>

namespace posenc::diagnose {

// A fitted number. An infinite error means that the data do not determine it.
struct Estimate {
  double value = 0;
  double error = 0;
};

// The estimate to 1, 2, 3, ... significant digits, for as long as more digits
// would mean anything. Those that are further off than its error, and than
// `leeway` times its size, are left out.
std::vector<double> RoundNumbers(Estimate estimate, double leeway = 0);

// How many significant digits it takes to write `value`.
int DigitsOf(double value);

// `value` for a sentence: an integer in full, and anything else to `digits`.
std::string Show(double value, int digits = 7);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_ROUND_NUMBERS_H_
