// Images and files for the data tests.
#pragma once

#include <spng.h>
#include <zlib.h>

#include <cstdlib>
#include <string>

#include "evaluation/data/dataset.h"
#include "support/results.h"
#include "support/temporary_folder.h"

namespace edgewise::testing {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

inline uint32_t next_state(uint32_t& state) { return state = state * 1664525 + 1013904223; }

// Noise from a generator that is easily repeated in Python.
inline Image noise(int64_t height, int64_t width, int64_t channels, uint32_t seed) {
  Image image = must(Image::blank(height, width, channels));
  for (uint8_t& pixel : image.pixels) pixel = next_state(seed) >> 24;
  return image;
}

inline uint32_t checksum(std::span<const uint8_t> pixels, uint32_t before = 0) {
  return crc32(before, pixels.data(), pixels.size());
}

// A palette has the colours (i, 2i, 3i).
inline std::string encode_png(spng_ihdr header, std::span<const uint8_t> rows) {
  spng_ctx* encoder = spng_ctx_new(SPNG_CTX_ENCODER);
  spng_set_option(encoder, SPNG_ENCODE_TO_BUFFER, 1);
  spng_set_ihdr(encoder, &header);
  if (header.color_type == SPNG_COLOR_TYPE_INDEXED) {
    spng_plte palette{3, {{0, 0, 0}, {1, 2, 3}, {2, 4, 6}}};
    spng_set_plte(encoder, &palette);
  }
  int status = spng_encode_image(encoder, rows.data(), rows.size(), SPNG_FMT_RAW, SPNG_ENCODE_FINALIZE);
  EXPECT_EQ(status, 0);
  size_t size = 0;
  void* bytes = spng_get_png_buffer(encoder, &size, &status);
  std::string file(static_cast<const char*>(bytes), size);
  std::free(bytes);
  spng_ctx_free(encoder);
  return file;
}

// A PNG file of one gray pixel.
inline std::string dot_png(uint8_t gray) {
  return encode_png({1, 1, 8, SPNG_COLOR_TYPE_GRAYSCALE}, {&gray, 1});
}

class DataFolder : public TemporaryFolder {
 public:
  Path put(const Path& name, std::string_view contents) const {
    must(write_file(*this / name, contents));
    return *this / name;
  }
  Result<DatasetPtr> open(const Path& name, std::string_view contents) const {
    return open_dataset({put(name, contents)});
  }
};

inline std::vector<int32_t> labels_of(const Dataset& dataset) { return dataset.ground_truth.labels; }

inline Image image_of(const Dataset& dataset, int64_t index) {
  return std::get<Image>(must(dataset.load(index)));
}

}  // namespace edgewise::testing
