// The image decoders behind decode_image(). A new one is a file and a row in image.cpp.
#pragma once

#include "data/image.h"

namespace edgewise {

// Whether the file starts as one that decode_image() reads.
bool is_image_file(std::span<const std::byte> file);

Result<Image> decode_jpeg(std::span<const std::byte> file);
Result<Image> decode_png(std::span<const std::byte> file);

}  // namespace edgewise
