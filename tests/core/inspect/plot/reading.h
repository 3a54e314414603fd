// Reads figures back: the text of an SVG, and the pixels of a PNG.

#ifndef POSENC_TESTS_CORE_INSPECT_PLOT_READING_H_
#define POSENC_TESTS_CORE_INSPECT_PLOT_READING_H_

#include <png.h>

#include <string>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "core/inspect/plot/indexed_png.h"
#include "gtest/gtest.h"

namespace posenc::plot {

inline std::string Between(const std::string& text, const std::string& before,
                           const std::string& after) {
  const size_t start = text.find(before) + before.size();
  return text.substr(start, text.find(after, start) - start);
}

// The elements of one class. Each is on a line of its own.
inline std::vector<std::string> Elements(const std::string& svg,
                                         const std::string& role) {
  std::vector<std::string> lines = absl::StrSplit(svg, '\n');
  std::erase_if(lines, [&](const std::string& line) {
    return !absl::StrContains(line, " class=\"" + role + "\"");
  });
  return lines;
}

inline std::vector<std::string> Texts(const std::string& svg,
                                      const std::string& role) {
  std::vector<std::string> texts = Elements(svg, role);
  for (std::string& text : texts) text = Between(text, ">", "<");
  return texts;
}

struct DecodedImage {
  Rgb At(int row, int column) const { return pixels.at(row * width + column); }

  int width = 0;
  int height = 0;
  std::vector<Rgb> pixels;
};

inline DecodedImage DecodePng(const std::string& file) {
  png_image png = {.version = PNG_IMAGE_VERSION};
  EXPECT_NE(png_image_begin_read_from_memory(&png, file.data(), file.size()),
            0);
  png.format = PNG_FORMAT_RGB;
  DecodedImage image = {static_cast<int>(png.width),
                        static_cast<int>(png.height)};
  image.pixels.resize(image.width * image.height);
  EXPECT_NE(
      png_image_finish_read(&png, nullptr, image.pixels.data(), 0, nullptr), 0);
  return image;
}

// The image of a figure's first heatmap.
inline DecodedImage FirstPanel(const std::string& svg) {
  std::string file;
  EXPECT_TRUE(absl::Base64Unescape(
      Between(Elements(svg, "panel").at(0), "base64,", "\""), &file));
  return DecodePng(file);
}

}  // namespace posenc::plot

#endif  // POSENC_TESTS_CORE_INSPECT_PLOT_READING_H_
