#pragma once

#include <span>
#include <string_view>

#include "data/image.h"

namespace edgewise {

enum class Interpolation { kBilinear, kBicubic, kNearest };

inline std::span<const std::string_view> names_of(Interpolation /*unused*/) {
  static constexpr std::string_view kNames[] = {"bilinear", "bicubic", "nearest"};
  return kNames;
}

// One axis of a resize: it becomes `size` long, and the places [first, first + count) of that are kept.
struct ResizeAxis {
  int64_t size = 0, first = 0, count = 0;
};

// Pillow's antialiased resize followed by a crop, to the bit. Only the kept pixels are computed.
Image resize(const Image& image, const ResizeAxis& rows, const ResizeAxis& columns,
             Interpolation interpolation);

}  // namespace edgewise
