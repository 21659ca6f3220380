#pragma once

#include <cstdint>
#include <cstring>
#include <span>
#include <vector>

#include "base/error.h"

namespace edgewise {

// A few compressed bytes can claim any size, so a larger image is refused before memory is set aside.
inline constexpr int64_t kMaxImagePixels = int64_t{1} << 27;
inline constexpr int64_t kMaxImageSide = 65535;

// Rows of pixels, top first: gray (one channel) or interleaved RGB (three).
struct Image {
  int64_t height = 0, width = 0, channels = 0;
  std::vector<uint8_t> pixels;
  int orientation = 1;  // EXIF's, from 1 to 8: the rotation and flip that make the image upright
  int white = 255;      // the largest possible value. Above 255, each value takes two bytes of `pixels`

  // A black image, of a size that is known to be within the limits above.
  static Image of_size(int64_t height, int64_t width, int64_t channels, int white = 255);
  // The same for a size from a file, which is refused if it is empty or past the limits.
  static Result<Image> blank(int64_t height, int64_t width, int64_t channels, int white = 255);
  // Fills an 8-bit image from HWC values, or from CHW ones if they are planar.
  void assign(std::span<const std::byte> stored, bool is_planar);

  bool is_16_bit() const { return white > 255; }
  int64_t pixel_bytes() const { return is_16_bit() ? 2 * channels : channels; }
  int64_t row_bytes() const { return width * pixel_bytes(); }
  int64_t values() const { return height * width * channels; }
  uint8_t* row(int64_t y) { return pixels.data() + y * row_bytes(); }
  const uint8_t* row(int64_t y) const { return pixels.data() + y * row_bytes(); }

  // Value number `index` of values(), at either depth. Loops over 8-bit images use `pixels`, which is faster.
  uint16_t at(int64_t index) const {
    if (!is_16_bit()) return pixels[index];
    uint16_t value = 0;
    std::memcpy(&value, &pixels[2 * index], sizeof value);
    return value;
  }
  void set(int64_t index, uint16_t value) {
    if (is_16_bit()) {
      std::memcpy(&pixels[2 * index], &value, sizeof value);
    } else {
      pixels[index] = static_cast<uint8_t>(value);
    }
  }
};

// The image scaled to 0..255, and rounded.
Image with_8_bits(const Image& image);

// The image with one channel or three, as Pillow's convert("L") and convert("RGB") make it.
Image with_channels(const Image& image, int64_t channels);

// The image rotated and flipped by its EXIF orientation.
Image upright(const Image& image);

// Writes an 8-bit JPEG file. `quality` is from 1 to 100. At 100, colour keeps its full resolution too.
Result<std::vector<std::byte>> encode_jpeg(const Image& image, int quality);

// Decodes a JPEG, PNG, BMP or PNM file, told apart by content. Alpha is dropped. An 8-bit image that
// was merely saved with 16 bits comes back with 8.
Result<Image> decode_image(std::span<const std::byte> file);

}  // namespace edgewise
