#include "core/inspect/plot/figure.h"

#include <algorithm>
#include <cmath>

namespace posenc::plot {

std::string ComposeDocument(const Subject& subject, const Body& body,
                            const std::string& caption) {
  constexpr double kMargin = 16;
  constexpr double kMinWidth = 480;
  const double width = std::max(std::ceil(body.width), kMinWidth);
  Svg svg;
  double y = kMargin;
  const auto paragraph = [&](const std::string& text, const TextStyle& style) {
    const double line_height = std::round(1.45 * style.size);
    for (const std::string& line : WrapText(text, width, style)) {
      svg.Text({kMargin, y + line_height / 2}, line, style);
      y += line_height;
    }
  };
  paragraph(subject.title, {.role = "title", .size = 16, .bold = true});
  paragraph(subject.description, {.role = "description", .size = 13});
  y += kMargin;
  svg.Place(body.svg, {kMargin, y});
  y += std::ceil(body.height) + kMargin / 2;
  paragraph(caption, {.role = "caption", .color = kAxisColor});
  return svg.Document(width + 2 * kMargin, y + kMargin, subject.title);
}

}  // namespace posenc::plot
