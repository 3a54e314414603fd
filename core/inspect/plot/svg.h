// The few shapes of SVG that figures are made of. Lengths are in pixels, and y
// runs down.

#ifndef POSENC_CORE_INSPECT_PLOT_SVG_H_
#define POSENC_CORE_INSPECT_PLOT_SVG_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "absl/types/span.h"

namespace posenc::plot {

inline constexpr absl::string_view kTextColor = "#222222";
inline constexpr absl::string_view kAxisColor = "#555555";
inline constexpr absl::string_view kBorderColor = "#bbbbbb";
inline constexpr absl::string_view kGridColor = "#e4e4e4";
inline constexpr absl::string_view kCurveColor = "#1f66b0";

struct Point {
  double x = 0;
  double y = 0;
};

struct Box {
  double right() const { return x + width; }
  double bottom() const { return y + height; }

  double x = 0;
  double y = 0;
  double width = 0;
  double height = 0;
};

enum class Anchor { kStart, kMiddle, kEnd };

struct TextStyle {
  absl::string_view role;  // The element's class.
  Anchor anchor = Anchor::kStart;
  double size = 12;
  absl::string_view color = kTextColor;
  bool bold = false;
  bool upward = false;
};

// The viewer chooses the font, so this is an estimate for a wide one.
double TextWidth(absl::string_view text, const TextStyle& style = {});

// Breaks `text` into lines that fit `width`, between words where it can.
std::vector<std::string> WrapText(absl::string_view text, double width,
                                  const TextStyle& style);

// Collects SVG elements. Text is escaped, so it may hold any bytes. There are
// no ids and no style sheet, so figures on one web page cannot clash.
class Svg {
 public:
  // `at` is on the text's middle line.
  void Text(Point at, absl::string_view text, const TextStyle& style);
  void Line(Point from, Point to, absl::string_view color);
  void Rect(const Box& box, absl::string_view stroke,
            absl::string_view fill = "none");
  void Dot(Point at, absl::string_view color);

  // A circle that shows on any colour.
  void Ring(Point at);

  void Curve(absl::string_view role, absl::Span<const Point> points,
             absl::string_view color);
  void Area(absl::string_view role, absl::Span<const Point> points,
            absl::string_view color);
  void Image(absl::string_view role, const Box& box, absl::string_view png);

  // Adds all of `other`, moved by `offset`.
  void Place(const Svg& other, Point offset);

  // The document, on white, so that it reads the same on a dark page.
  std::string Document(double width, double height,
                       absl::string_view title) const;

 private:
  std::string elements_;
};

}  // namespace posenc::plot

#endif  // POSENC_CORE_INSPECT_PLOT_SVG_H_
