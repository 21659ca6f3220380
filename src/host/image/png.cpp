#include <spng.h>

#include <memory>

#include "host/image/codecs.h"

namespace edgewise {
namespace {

Result<void> check_png(int status) {
  if (status == 0) return {};
  return damaged_image("PNG", spng_strerror(status));
}

// Every kind of PNG decodes to 8-bit RGB, but not every gray one to 8-bit gray.
Result<Image> read_8_bits(spng_ctx* decoder, const spng_ihdr& header, int64_t channels) {
  Image image = EW_TRY(Image::blank(header.height, header.width, 3));
  EW_TRY(check_png(spng_decode_image(decoder, image.pixels.data(), image.pixels.size(), SPNG_FMT_RGB8, 0)));
  if (channels == 1) return with_channels(image, 1);
  return image;
}

// SPNG_FMT_PNG gives the file's own channels, in this machine's byte order.
Result<Image> read_16_bits(spng_ctx* decoder, const spng_ihdr& header, int64_t channels) {
  const bool has_alpha = header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA ||
                         header.color_type == SPNG_COLOR_TYPE_TRUECOLOR_ALPHA;
  Image image = EW_TRY(Image::blank(header.height, header.width, channels + has_alpha, 65535));
  uint8_t* pixels = image.pixels.data();
  EW_TRY(check_png(spng_decode_image(decoder, pixels, image.pixels.size(), SPNG_FMT_PNG, 0)));
  if (!has_alpha) return image;
  image.channels = channels;
  const int64_t bytes = image.pixel_bytes(), area = image.height * image.width;
  for (int64_t i = 0; i < area; ++i) std::memmove(pixels + i * bytes, pixels + i * (bytes + 2), bytes);
  image.pixels.resize(area * bytes);
  return image;
}

}  // namespace

Result<Image> decode_png(std::span<const std::byte> file) {
  const std::unique_ptr<spng_ctx, decltype(&spng_ctx_free)> decoder(spng_ctx_new(0), spng_ctx_free);
  // Text and colour profiles are compressed too, and are read although we use neither.
  constexpr size_t kMaxMetadataBytes = 64 << 20;
  EW_TRY(check_png(spng_set_chunk_limits(decoder.get(), kMaxMetadataBytes, kMaxMetadataBytes)));
  EW_TRY(check_png(spng_set_png_buffer(decoder.get(), file.data(), file.size())));
  spng_ihdr header{};
  EW_TRY(check_png(spng_get_ihdr(decoder.get(), &header)));

  const bool is_gray =
      header.color_type == SPNG_COLOR_TYPE_GRAYSCALE || header.color_type == SPNG_COLOR_TYPE_GRAYSCALE_ALPHA;
  Image image =
      EW_TRY((header.bit_depth == 16 ? read_16_bits : read_8_bits)(decoder.get(), header, is_gray ? 1 : 3));
  if (spng_exif exif{}; spng_get_exif(decoder.get(), &exif) == 0)
    image.orientation = exif_orientation({reinterpret_cast<const uint8_t*>(exif.data), exif.length});
  return image;
}

}  // namespace edgewise
