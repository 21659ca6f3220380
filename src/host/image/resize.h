#pragma once

#include <span>
#include <string_view>

#include "host/image/image.h"

namespace edgewise {

enum class Interpolation { kBilinear, kBicubic, kNearest, kOpenCv };

inline std::span<const std::string_view> names_of(Interpolation /*unused*/) {
  static constexpr std::string_view kNames[] = {"bilinear", "bicubic", "nearest", "opencv"};
  return kNames;
}

// One axis of a resize and crop: it is resized to `size`, and then cropped to [first, first + count).
struct ResizeAxis {
  int64_t size = 0, first = 0, count = 0;
};

// A resize followed by a crop. Only the pixels in the crop are computed. The first three interpolations equal
// Pillow's to the bit on 8-bit images. The last is bilinear without antialiasing, within 1 of
// OpenCV's and PyTorch's.
Image resize(const Image& image, const ResizeAxis& rows, const ResizeAxis& columns,
             Interpolation interpolation);

}  // namespace edgewise
