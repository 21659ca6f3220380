#include <cstdio>

// This needs <cstdio> first.
#include <jpeglib.h>

#include "unit/evaluation/data/fixtures.h"

namespace edgewise::testing {
namespace {

std::string encode_jpeg(Image image, J_COLOR_SPACE colours, bool progressive = false) {
  jpeg_compress_struct info{};
  jpeg_error_mgr errors{};
  info.err = jpeg_std_error(&errors);
  jpeg_create_compress(&info);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&info, &bytes, &size);
  info.image_height = image.height;
  info.image_width = image.width;
  info.input_components = image.channels;
  info.in_color_space = colours;
  jpeg_set_defaults(&info);
  jpeg_set_quality(&info, 100, TRUE);
  if (progressive) jpeg_simple_progression(&info);
  jpeg_start_compress(&info, TRUE);
  for (int64_t y = 0; y < image.height; ++y) {
    JSAMPROW row = image.row(y);
    jpeg_write_scanlines(&info, &row, 1);
  }
  jpeg_finish_compress(&info);
  jpeg_destroy_compress(&info);
  std::string file(reinterpret_cast<const char*>(bytes), size);
  std::free(bytes);
  return file;
}

Result<Image> decoded(std::string_view file) { return decode_image(bytes_of(file)); }

std::vector<int> two_png_pixels(uint8_t depth, uint8_t colours, const std::vector<uint8_t>& row) {
  const Image image = must(decoded(encode_png({2, 1, depth, colours}, row)));
  std::vector<int> values(image.values());
  for (int64_t i = 0; i < image.values(); ++i) values[i] = image.at(i);
  return values;
}

TEST(Png, EveryKindBecomesGrayOrRgb) {
  EXPECT_THAT(two_png_pixels(1, SPNG_COLOR_TYPE_GRAYSCALE, {0x40}), ElementsAre(0, 255));
  EXPECT_THAT(two_png_pixels(16, SPNG_COLOR_TYPE_GRAYSCALE, {7, 200, 250, 1}), ElementsAre(0x07c8, 0xfa01));
  EXPECT_THAT(two_png_pixels(16, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, {1, 2, 9, 9, 3, 4, 9, 9}),
              ElementsAre(0x0102, 0x0304));
  EXPECT_THAT(two_png_pixels(8, SPNG_COLOR_TYPE_GRAYSCALE_ALPHA, {7, 0, 9, 99}), ElementsAre(7, 9));
  EXPECT_THAT(two_png_pixels(8, SPNG_COLOR_TYPE_INDEXED, {2, 1}), ElementsAre(2, 4, 6, 1, 2, 3));
  EXPECT_THAT(two_png_pixels(8, SPNG_COLOR_TYPE_TRUECOLOR_ALPHA, {1, 2, 3, 0, 4, 5, 6, 99}),
              ElementsAre(1, 2, 3, 4, 5, 6));
  EXPECT_THAT(two_png_pixels(16, SPNG_COLOR_TYPE_TRUECOLOR, {1, 255, 2, 0, 3, 9, 4, 9, 5, 9, 6, 9}),
              ElementsAre(0x01ff, 0x0200, 0x0309, 0x0409, 0x0509, 0x0609));
}

TEST(Jpeg, GrayStaysGray) {
  const Image original = noise(9, 13, 1, 1);
  const Image image = must(decoded(encode_jpeg(original, JCS_GRAYSCALE)));
  ASSERT_EQ(image.pixels.size(), original.pixels.size());
  for (size_t i = 0; i < image.pixels.size(); ++i) EXPECT_NEAR(image.pixels[i], original.pixels[i], 2);
}

TEST(Jpeg, LostDataIsAnErrorEvenBeforeAnEndMarker) {
  const std::string file = encode_jpeg(noise(40, 40, 3, 1), JCS_RGB);
  EXPECT_TRUE(is_invalid(decoded(file.substr(0, file.size() / 2) + "\xff\xd9"), "truncated or damaged"));
}

TEST(Decode, ATruncatedFileIsAnErrorOrWhole) {
  const Image image = noise(24, 24, 3, 1);
  for (const std::string& file : {encode_jpeg(image, JCS_RGB), encode_jpeg(image, JCS_RGB, true),
                                  encode_png({24, 24, 8, SPNG_COLOR_TYPE_TRUECOLOR}, image.pixels),
                                  "P6 24 24 255\n" + std::string(image.pixels.begin(), image.pixels.end())}) {
    const Image whole = must(decoded(file));
    for (size_t size = 14; size < file.size(); size += 7) {
      const Result<Image> part = decoded(file.substr(0, size));
      EXPECT_TRUE(part.ok() ? part->pixels == whole.pixels : is_invalid(part, "truncated")) << size;
    }
  }
}

TEST(Decode, RefusesAHugeClaimedSize) {
  std::string jpeg = encode_jpeg(noise(8, 8, 1, 1), JCS_GRAYSCALE);
  jpeg.replace(jpeg.find("\xff\xc0") + 5, 4, "\xea\x60\xea\x60");
  EXPECT_TRUE(is_invalid(decoded(jpeg), "60000x60000 is past the limit"));
  const std::vector<uint8_t> row(70000);
  EXPECT_TRUE(
      is_invalid(decoded(encode_png({70000, 1, 8, SPNG_COLOR_TYPE_GRAYSCALE}, row)), "past the limit"));
}

TEST(Decode, SaysWhatAWrongFileIs) {
  EXPECT_TRUE(is_invalid(decoded(""), "empty"));
  EXPECT_TRUE(is_invalid(decoded("version https://git-lfs.github.com/spec/v1\n"), "git lfs pull"));
  EXPECT_TRUE(is_invalid(decoded("GIF89a"), "not a JPEG, PNG, BMP or PNM"));
}

}  // namespace
}  // namespace edgewise::testing
