#ifndef POSENC_CORE_INSPECT_PLOT_INDEXED_PNG_H_
#define POSENC_CORE_INSPECT_PLOT_INDEXED_PNG_H_

#include <array>
#include <cstdint>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"

namespace posenc::plot {

using Rgb = std::array<uint8_t, 3>;
using Palette = std::array<Rgb, 256>;

// A PNG file of `pixels`: indices into `palette`, in rows of `width`.
absl::StatusOr<std::string> EncodePng(absl::Span<const uint8_t> pixels,
                                      int64_t width, const Palette& palette);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_INDEXED_PNG_H_
