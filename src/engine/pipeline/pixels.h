// Turns 8-bit pixels into a model's input. This runs on the device, so that a quarter of the bytes are sent.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/tensor.h"

namespace edgewise {

// The layout of an image input: one gray or three colour channels, first (NCHW) or last (NHWC).
struct ImageInput {
  int64_t batch = 1, height = 0, width = 0, channels = 0;
  bool channels_last = false;

  int64_t image_bytes() const { return height * width * channels; }
  // Refuses a type that is not an image.
  static Result<ImageInput> of(const Port& input);
};

// The model's channel c is (pixel / divisor - mean[c]) / deviation[c], each operation rounded to float.
struct Normalization {
  float divisor = 1;
  std::array<float, 3> mean{0, 0, 0};
  std::array<float, 3> deviation{1, 1, 1};
  bool bgr = false;  // the model's channel 0 is blue

  float apply(float pixel, int64_t channel) const {
    return (pixel / divisor - mean[channel]) / deviation[channel];
  }
};

class PixelNormalizer {
 public:
  // Refuses an integer input that cannot hold the normalised values exactly.
  static Result<PixelNormalizer> create(const Port& input, const Normalization& normalization);

  const ImageInput& image() const { return image_; }

  // Writes one image (interleaved RGB or gray, image_bytes() long) to item `slot` of the batch in `input`.
  void write(std::span<const uint8_t> pixels, int64_t slot, std::span<std::byte> input) const;

 private:
  ImageInput image_;
  bool bgr_ = false;
  Tensor table_;  // channels x 256, in the input's type
};

}  // namespace edgewise
