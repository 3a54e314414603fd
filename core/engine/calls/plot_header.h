#ifndef POSENC_CORE_ENGINE_CALLS_PLOT_HEADER_H_
#define POSENC_CORE_ENGINE_CALLS_PLOT_HEADER_H_

#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "posenc/v1/plot.pb.h"

namespace posenc {

// Values in a table or a tensor that is plotted.
inline constexpr int64_t kMaxPlottedValues = int64_t{1} << 32;

// Fills in the kind and the size. Fails if a field that the kind needs is
// missing, one that it would ignore is set, or a setting is out of range.
absl::StatusOr<v1::PlotHeader> NormalizePlotHeader(v1::PlotHeader header);

// A tensor as a row for each position.
struct PlottedShape {
  static absl::StatusOr<PlottedShape> Of(const v1::TensorInfo& tensor);

  // Fails if it is empty or too large. Errors call it `what`.
  absl::Status CheckSize(const std::string& what) const;

  int64_t rows = 0;
  int64_t width = 0;
  bool is_rotary = false;  // A row is cosines and then sines.
};

}  // namespace posenc

#endif  // POSENC_CORE_ENGINE_CALLS_PLOT_HEADER_H_
