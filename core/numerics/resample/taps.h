#ifndef POSENC_CORE_NUMERICS_RESAMPLE_TAPS_H_
#define POSENC_CORE_NUMERICS_RESAMPLE_TAPS_H_

#include <cstdint>

namespace posenc {

// How one axis is resampled.
struct AxisResampling {
  int64_t from;
  int64_t to;
  bool cubic;
  bool align_corners;
  bool antialias;
};

// The samples of one axis that make up one output, and their weights. They are
// computed on demand, since shrinking with antialiasing may need millions.
class Taps {
 public:
  Taps(const AxisResampling& axis, int64_t output);

  // The taps are numbered first() to last(), and may lie outside the axis.
  int64_t first() const { return first_; }
  int64_t last() const { return last_; }

  // The sample that a tap reads: outside the axis, the nearest.
  int64_t SampleOf(int64_t tap) const;

  double WeightOf(int64_t tap) const;

 private:
  AxisResampling axis_;
  double centre_;
  double stretch_ = 1;  // Of the kernel.
  double total_ = 1;    // What the weights are divided by.
  int64_t first_;
  int64_t last_;
};

}  // namespace posenc

#endif  // POSENC_CORE_NUMERICS_RESAMPLE_TAPS_H_
