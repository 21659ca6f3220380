// The image decoders behind decode_image(). A new format is a file and a row in image.cpp.
#pragma once

#include "host/image/image.h"

namespace edgewise {

// Whether the file has the signature of a format that decode_image() reads.
bool is_image_file(std::span<const std::byte> file);

Result<Image> decode_jpeg(std::span<const std::byte> file);
Result<Image> decode_png(std::span<const std::byte> file);
Result<Image> decode_bmp(std::span<const std::byte> file);
Result<Image> decode_pnm(std::span<const std::byte> file);

// The orientation in EXIF data, from its TIFF header on. 1 if there is none.
int exif_orientation(std::span<const uint8_t> exif);

inline Error damaged_image(std::string_view format, std::string_view cause) {
  return invalid("is a truncated or damaged {} image ({})", format, cause)
      .hint("copy it again, or leave it out");
}

}  // namespace edgewise
