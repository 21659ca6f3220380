#pragma once

#include <optional>
#include <vector>

#include "engine/pipeline/pixels.h"

namespace edgewise {

// How consecutive samples in a buffer become a model's inputs.
struct SampleLayout {
  int64_t batch = 1;  // samples in one inference
  // If set, a sample is an image of 8-bit pixels. Otherwise it is one batch item of each input in turn.
  std::optional<Normalization> normalization;
};

class InputWriter {
 public:
  static Result<InputWriter> create(const std::vector<Port>& inputs, const SampleLayout& layout);

  int64_t sample_bytes() const { return starts_.back(); }

  // Fills input number `index` from the first batch of `samples`. A short batch repeats its last sample,
  // since a blank sample could widen the ranges that calibration sees.
  void fill(std::span<const std::byte> samples, size_t index, std::span<std::byte> input) const;

 private:
  int64_t batch_ = 1;
  std::optional<PixelNormalizer> normalizer_;
  std::vector<int64_t> starts_{0};  // of each input within a sample, and then the sample's end
};

}  // namespace edgewise
