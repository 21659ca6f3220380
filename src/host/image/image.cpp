#include "host/image/image.h"

#include <algorithm>
#include <bitset>

#include "base/file.h"
#include "host/image/codecs.h"
#include "host/wrong_file.h"

namespace edgewise {
namespace {

struct Codec {
  bool (*recognises)(std::string_view file);
  Result<Image> (*decode)(std::span<const std::byte> file);
};

// Text may start with "BM" or "P1" too, so those need a second sign.
constexpr Codec kCodecs[] = {
    {[](std::string_view file) { return file.starts_with("\xff\xd8\xff"); }, decode_jpeg},
    {[](std::string_view file) { return file.starts_with("\x89PNG\r\n\x1a\n"); }, decode_png},
    {[](std::string_view file) { return file.starts_with("BM") && file.size() > 17 && file[17] == 0; },
     decode_bmp},
    {[](std::string_view file) {
       return file.size() > 2 && file[0] == 'P' && file[1] >= '1' && file[1] <= '6' && file[2] <= ' ';
     },
     decode_pnm},
};

const Codec* find_codec(std::span<const std::byte> file) {
  for (const Codec& codec : kCodecs) {
    if (codec.recognises(text_of(file))) return &codec;
  }
  return nullptr;
}

// ITU-R BT.601 weights, in 16 fractional bits.
uint32_t luma(uint32_t red, uint32_t green, uint32_t blue) {
  return (19595 * red + 38470 * green + 7471 * blue + 32768) >> 16;
}

// Editors widen 8 bits to 16 by repeating the byte. A measurement does that by chance once in 257 values, or
// when it is at either end of its range, so several other values must show the repetition.
bool is_widened(const Image& image) {
  constexpr size_t kMinValues = 3;
  if (image.white != 65535) return false;
  std::bitset<256> seen;
  for (size_t i = 0; i < image.pixels.size(); i += 2) {
    if (image.pixels[i] != image.pixels[i + 1]) return false;
    seen.set(image.pixels[i]);
  }
  return seen.reset(0).reset(255).count() >= kMinValues;
}

}  // namespace

Result<Image> Image::blank(int64_t height, int64_t width, int64_t channels, int white) {
  if (height < 1 || width < 1) return invalid("an image of {}x{} has no pixels", width, height);
  if (std::max(height, width) > kMaxImageSide || height * width > kMaxImagePixels) {
    return invalid("an image of {}x{} is past the limit of {} pixels, or {} on a side", width, height,
                   kMaxImagePixels, kMaxImageSide)
        .hint("make it smaller");
  }
  return of_size(height, width, channels, white);
}

Image Image::of_size(int64_t height, int64_t width, int64_t channels, int white) {
  Image image{.height = height, .width = width, .channels = channels, .white = white};
  image.pixels.resize(height * image.row_bytes());
  return image;
}

void Image::assign(std::span<const std::byte> stored, bool is_planar) {
  uint8_t* to = pixels.data();
  if (!is_planar) std::memcpy(to, stored.data(), stored.size());
  const int64_t area = height * width, step = channels;
  for (int64_t c = 0; is_planar && c < step; ++c) {
    for (int64_t i = 0; i < area; ++i) to[i * step + c] = static_cast<uint8_t>(stored[c * area + i]);
  }
}

Image with_8_bits(const Image& image) {
  Image result{image.height, image.width, image.channels, std::vector<uint8_t>(image.values()),
               image.orientation};
  for (int64_t i = 0; i < image.values(); ++i)
    result.pixels[i] = (image.at(i) * 255 + image.white / 2) / image.white;
  return result;
}

Image with_channels(const Image& image, int64_t channels) {
  if (image.channels == channels) return image;
  const int64_t count = image.height * image.width;
  Image result{image.height, image.width, channels, {}, image.orientation, image.white};
  result.pixels.resize(count * result.pixel_bytes());
  const uint8_t* from = image.pixels.data();
  uint8_t* to = result.pixels.data();
  if (image.is_16_bit()) {
    for (int64_t i = 0; i < result.values(); ++i)
      result.set(i, channels == 1 ? luma(image.at(3 * i), image.at(3 * i + 1), image.at(3 * i + 2))
                                  : image.at(i / 3));
  } else if (channels == 1) {
    for (int64_t i = 0; i < count; ++i) to[i] = luma(from[3 * i], from[3 * i + 1], from[3 * i + 2]);
  } else {
    for (int64_t i = 0; i < count; ++i) std::fill_n(to + 3 * i, 3, from[i]);
  }
  return result;
}

bool is_image_file(std::span<const std::byte> file) { return find_codec(file) != nullptr; }

Result<Image> decode_image(std::span<const std::byte> file) {
  if (const Codec* codec = find_codec(file)) {
    Image image = EW_TRY(codec->decode(file));
    if (is_widened(image)) image = with_8_bits(image);
    return image;
  }
  if (auto error = diagnose_wrong_file(text_of(file))) return *error;
  return invalid("is not a JPEG, PNG, BMP or PNM image").hint("convert it, or leave it out");
}

}  // namespace edgewise
