// What every kind of figure has in common.

#ifndef POSENC_CORE_INSPECT_PLOT_FIGURE_H_
#define POSENC_CORE_INSPECT_PLOT_FIGURE_H_

#include <cstdint>
#include <optional>
#include <string>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "core/inspect/plot/axis.h"
#include "core/inspect/plot/svg.h"

namespace posenc::plot {

// The range of Subject::limit, in which a scale cannot overflow or underflow.
inline constexpr double kMinLimit = 1e-300;
inline constexpr double kMaxLimit = 1e300;

// What a figure shows, and its maximum size.
struct Subject {
  std::string title;
  std::string description;  // Goes under the title.
  Axis rows;
  Axis columns;
  std::string value_name = "value";

  // As in PlotHeader.
  std::optional<double> limit;
  int64_t width = 0;
  int64_t height = 0;
};

// Builds a figure from a stream of rows. Call AddRow() for every row, then
// Work() while has_work(), and then Render(). It keeps only the reduced data
// that it will draw, never the whole table.
class Figure {
 public:
  virtual ~Figure() = default;

  // Its peak memory use. Little is allocated before the first row.
  virtual int64_t memory_bytes() const = 0;

  virtual void AddRow(absl::Span<const double> row) = 0;

  // Each step takes some milliseconds.
  virtual bool has_work() const { return false; }
  virtual void Work() {}

  // The SVG document.
  virtual absl::StatusOr<std::string> Render() = 0;
};

// A drawing that starts at (0, 0).
struct Body {
  Svg svg;
  double width = 0;
  double height = 0;
};

// The document: title, description, `body` and `caption`, one under the other.
std::string ComposeDocument(const Subject& subject, const Body& body,
                            const std::string& caption);

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_FIGURE_H_
