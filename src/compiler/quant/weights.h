// Quantizes one layer's weights.
#pragma once

#include "compiler/quant/calibration/statistics.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// Half of int32's range, which leaves the rest to the accumulator in engines that add the bias to it.
inline constexpr float kMaxQuantizedBias = 0x1p30f;

struct WeightFormat {
  QuantType type = QuantType::kInt8;
  int64_t block = 0;  // columns that share a scale; 0 for per-channel
  bool per_tensor = false, is_asymmetric = false;
  bool bounds_pair_sums = false;  // see QuantTarget::PairSums
  bool is_unsigned = false;       // symmetric, but stored as uint8 with a zero point of 128
};

struct WeightJob {
  const Layer& layer;
  WeightFormat format;
  const Scheme& scheme;
  const LayerStatistics* stats;          // null without calibration
  std::span<const float> input_factors;  // equalization since `stats` were collected; empty for none
  std::vector<float> min_scales;         // by row, so that the int32 bias fits; empty for none
};

struct QuantizedWeights {
  Tensor values;               // in the weights' shape
  Tensor scales, zero_points;  // [1, 1] or [rows, blocks]
  Tensor bias;
  std::vector<float> input_factors;  // AWQ's multiplier of each input channel; empty for none
};

QuantizedWeights quantize_weights(const WeightJob& job);

// Symmetric int8, rounded to nearest, with a scale for each index of `axis`, or else one for all. The scales
// and zero points broadcast to the weights. There is no bias.
QuantizedWeights quantize_along(const Tensor& weights, std::optional<int64_t> axis,
                                bool prefers_fp16_scales = false);

}  // namespace edgewise
