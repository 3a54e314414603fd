// The floating-point formats that values and angles may have been through.

#ifndef POSENC_CORE_INSPECT_DIAGNOSE_COMMON_PRECISION_H_
#define POSENC_CORE_INSPECT_DIAGNOSE_COMMON_PRECISION_H_

#include <algorithm>
#include <cmath>

#include "core/inspect/diagnose/common/rows.h"

namespace posenc::diagnose {

// TF32 is what some GPUs round the factors of a float32 matrix product to.
enum class Format { kFloat64, kFloat32, kTf32, kFloat16, kBfloat16 };

const char* FormatName(Format format);

// The gap between 1 and the next number.
double Epsilon(Format format);

// To nearest, with ties to even.
double RoundTo(Format format, double value);

// Float32 code may be off by this much, times a row's largest angle.
inline constexpr double kFloat32Noise = 4 * 0x1p-24;

// How far a stored value may be from the one that was meant.
struct Precision {
  // Allows two roundings to `format`, or one truncation.
  static Precision Of(Format format);

  double SlackAt(double value) const {
    return relative * std::abs(value) + absolute;
  }

  Precision operator+(const Precision& other) const {
    return {relative + other.relative, absolute + other.absolute};
  }

  double relative = 0;
  double absolute = 0;
};

// The narrowest format that the values were evidently rounded to, whatever they
// are stored in. A few that are corrupt do not hide it.
Format NarrowestFormat(const Sample& sample);

// The same rows, with more slack.
Rows WithMoreSlack(Rows rows, Precision precision);

}  // namespace posenc::diagnose

#endif  // POSENC_CORE_INSPECT_DIAGNOSE_COMMON_PRECISION_H_
