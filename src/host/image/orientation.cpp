#include <algorithm>

#include "host/image/codecs.h"

namespace edgewise {

int exif_orientation(std::span<const uint8_t> exif) {
  constexpr uint64_t kOrientationTag = 0x112, kEntryBytes = 12;
  const auto number_at = [&](uint64_t at, uint64_t bytes) {
    uint64_t value = 0;
    for (uint64_t i = 0; i < bytes && at + bytes <= exif.size(); ++i)
      value = value << 8 | exif[at + (exif[0] == 'M' ? i : bytes - 1 - i)];
    return value;
  };
  const uint64_t directory = number_at(4, 4), end = directory + 2 + number_at(directory, 2) * kEntryBytes;
  for (uint64_t entry = directory + 2; entry < end; entry += kEntryBytes) {
    const auto value = static_cast<int>(number_at(entry + 8, 2));
    if (number_at(entry, 2) == kOrientationTag && value >= 1 && value <= 8) return value;
  }
  return 1;
}

Image upright(const Image& image) {
  const int turn = image.orientation;
  const bool swaps_axes = turn > 4;
  const bool mirrors = turn == 2 || turn == 3 || turn == 7 || turn == 8;
  const bool flips = turn == 3 || turn == 4 || turn == 6 || turn == 7;
  Image result = Image::of_size(swaps_axes ? image.width : image.height,
                                swaps_axes ? image.height : image.width, image.channels, image.white);
  const int64_t bytes = image.pixel_bytes();
  uint8_t* to = result.pixels.data();
  for (int64_t y = 0; y < result.height; ++y) {
    for (int64_t x = 0; x < result.width; ++x) {
      const int64_t row = swaps_axes ? x : y, column = swaps_axes ? y : x;
      const uint8_t* from = image.row(flips ? image.height - 1 - row : row);
      to = std::copy_n(from + (mirrors ? image.width - 1 - column : column) * bytes, bytes, to);
    }
  }
  return result;
}

}  // namespace edgewise
