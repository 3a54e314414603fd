#include "core/inspect/plot/svg.h"

#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "core/base/text.h"

namespace posenc::plot {
namespace {

std::string XmlText(absl::string_view text) {
  return absl::StrReplaceAll(Printable(text),
                             {{"&", "&amp;"}, {"<", "&lt;"}, {">", "&gt;"}});
}

double ToTenths(double length) { return std::round(length * 10) / 10; }

std::string Attribute(absl::string_view name, absl::string_view value) {
  return absl::StrCat(" ", name, "=\"", value, "\"");
}

std::string Attribute(absl::string_view name, double length) {
  return Attribute(name, absl::StrCat(ToTenths(length)));
}

std::string Attributes(const Box& box) {
  return absl::StrCat(Attribute("x", box.x), Attribute("y", box.y),
                      Attribute("width", box.width),
                      Attribute("height", box.height));
}

std::string Attributes(absl::Span<const Point> points) {
  std::string list;
  for (const Point& point : points) {
    absl::StrAppend(&list, list.empty() ? "" : " ", ToTenths(point.x), ",",
                    ToTenths(point.y));
  }
  return Attribute("points", list);
}

bool ContinuesCharacter(char byte) { return (byte & 0xC0) == 0x80; }

// In units of the font's size.
double ByteWidth(char byte) {
  if (ContinuesCharacter(byte)) return 0;
  if (!absl::ascii_isascii(byte) || absl::StrContains("mwMW@%", byte)) return 1;
  if (absl::StrContains("fijlrt .,:;'-()[]", byte)) return 0.36;
  if (absl::ascii_islower(byte) || absl::ascii_isdigit(byte)) return 0.64;
  return 0.8;
}

}  // namespace

double TextWidth(absl::string_view text, const TextStyle& style) {
  double width = 0;
  for (const char byte : text) width += ByteWidth(byte);
  return width * style.size * (style.bold ? 1.15 : 1);
}

std::vector<std::string> WrapText(absl::string_view text, double width,
                                  const TextStyle& style) {
  const std::string printable = Printable(text);
  std::vector<std::string> lines;
  double used = width;
  const auto make_room = [&](double needed) {
    if (used + needed <= width) return false;
    lines.emplace_back();
    used = 0;
    return true;
  };
  const auto append = [&](char byte) {
    const double needed = TextWidth({&byte, 1}, style);
    make_room(needed);
    lines.back() += byte;
    used += needed;
  };
  for (const absl::string_view word :
       absl::StrSplit(printable, ' ', absl::SkipEmpty())) {
    if (!make_room(TextWidth(word, style) + TextWidth(" ", style))) append(' ');
    for (const char byte : word) append(byte);
  }
  return lines;
}

void Svg::Text(Point at, absl::string_view text, const TextStyle& style) {
  // Viewers agree on the baseline, but not on dominant-baseline.
  absl::StrAppend(
      &elements_, "<text", Attribute("class", style.role), Attribute("x", at.x),
      Attribute("y", at.y + 0.35 * style.size),
      Attribute("font-size", style.size), Attribute("fill", style.color));
  if (style.anchor != Anchor::kStart) {
    elements_ += Attribute("text-anchor",
                           style.anchor == Anchor::kEnd ? "end" : "middle");
  }
  if (style.bold) elements_ += Attribute("font-weight", "bold");
  if (style.upward) {
    elements_ += Attribute("transform",
                           absl::StrCat("rotate(-90 ", at.x, " ", at.y, ")"));
  }
  absl::StrAppend(&elements_, ">", XmlText(text), "</text>\n");
}

void Svg::Line(Point from, Point to, absl::string_view color) {
  absl::StrAppend(&elements_, "<line", Attribute("x1", from.x),
                  Attribute("y1", from.y), Attribute("x2", to.x),
                  Attribute("y2", to.y), Attribute("stroke", color), "/>\n");
}

void Svg::Rect(const Box& box, absl::string_view stroke,
               absl::string_view fill) {
  absl::StrAppend(&elements_, "<rect", Attributes(box),
                  Attribute("stroke", stroke), Attribute("fill", fill), "/>\n");
}

void Svg::Dot(Point at, absl::string_view color) {
  absl::StrAppend(&elements_, "<circle", Attribute("cx", at.x),
                  Attribute("cy", at.y), Attribute("r", 2),
                  Attribute("fill", color), "/>\n");
}

void Svg::Ring(Point at) {
  const std::string circle =
      absl::StrCat(Attribute("cx", at.x), Attribute("cy", at.y),
                   Attribute("r", 9), Attribute("fill", "none"));
  absl::StrAppend(&elements_, "<circle", circle,
                  R"( stroke="#ffffff" stroke-width="4"/>)", "\n",
                  R"(<circle class="ring")", circle,
                  R"( stroke="#000000" stroke-width="1.5"/>)", "\n");
}

void Svg::Curve(absl::string_view role, absl::Span<const Point> points,
                absl::string_view color) {
  absl::StrAppend(
      &elements_, "<polyline", Attribute("class", role), Attributes(points),
      Attribute("stroke", color),
      R"( fill="none" stroke-width="1.5" stroke-linejoin="round"/>)", "\n");
}

void Svg::Area(absl::string_view role, absl::Span<const Point> points,
               absl::string_view color) {
  absl::StrAppend(&elements_, "<polygon", Attribute("class", role),
                  Attributes(points), Attribute("stroke", color),
                  Attribute("fill", color), R"( stroke-linejoin="round"/>)",
                  "\n");
}

void Svg::Image(absl::string_view role, const Box& box, absl::string_view png) {
  absl::StrAppend(&elements_, "<image", Attribute("class", role),
                  Attributes(box), R"( xlink:href="data:image/png;base64,)",
                  absl::Base64Escape(png), "\"/>\n");
}

void Svg::Place(const Svg& other, Point offset) {
  absl::StrAppend(&elements_, "<g transform=\"translate(", offset.x, " ",
                  offset.y, ")\">\n", other.elements_, "</g>\n");
}

std::string Svg::Document(double width, double height,
                          absl::string_view title) const {
  return absl::StrCat(
      R"(<svg xmlns="http://www.w3.org/2000/svg")",
      R"( xmlns:xlink="http://www.w3.org/1999/xlink" role="img")",
      Attribute("width", width), Attribute("height", height),
      Attribute("viewBox", absl::StrCat("0 0 ", width, " ", height)),
      Attribute("font-family", "Helvetica, Arial, sans-serif"), ">\n<title>",
      XmlText(title), "</title>\n<rect", Attributes(Box{0, 0, width, height}),
      Attribute("fill", "#ffffff"), "/>\n", elements_, "</svg>\n");
}

}  // namespace posenc::plot
