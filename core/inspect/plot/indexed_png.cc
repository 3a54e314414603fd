#include "core/inspect/plot/indexed_png.h"

#include <png.h>

#include "absl/strings/str_cat.h"

namespace posenc::plot {

absl::StatusOr<std::string> EncodePng(absl::Span<const uint8_t> pixels,
                                      int64_t width, const Palette& palette) {
  png_image image = {};
  image.version = PNG_IMAGE_VERSION;
  image.width = width;
  image.height = pixels.size() / width;
  image.format = PNG_FORMAT_RGB_COLORMAP;
  image.colormap_entries = palette.size();

  png_alloc_size_t size = PNG_IMAGE_PNG_SIZE_MAX(image);
  std::string file(size, '\0');
  if (png_image_write_to_memory(&image, file.data(), &size,
                                /*convert_to_8_bit=*/0, pixels.data(),
                                /*row_stride=*/0, palette.data()) == 0) {
    return absl::InternalError(absl::StrCat("libpng failed: ", image.message));
  }
  file.resize(size);
  return file;
}

}  // namespace posenc::plot
