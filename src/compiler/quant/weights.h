// Rounds one layer's weights.
#pragma once

#include "compiler/quant/calibration/statistics.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// Half of int32, which leaves the other half to the sum in engines that add the two.
inline constexpr float kLargestBiasLevel = 0x1p30f;

struct WeightFormat {
  Numbers numbers = Numbers::kInt8;
  int64_t block = 0;  // columns that share a scale; 0 for a whole row
  bool per_tensor = false, has_offsets = false;
  bool has_small_pairs = false;  // see QuantTarget::Pairs
  bool is_unsigned = false;      // the same 8-bit values, stored as uint8 around a zero point of 128
};

struct WeightJob {
  const Layer& layer;
  WeightFormat format;
  const Scheme& scheme;
  const LayerStatistics* seen;         // null for plain rounding without data
  std::span<const float> input_gains;  // since those were gathered; empty for none
  std::vector<float> least_scales;     // for each row, so that its bias fits; empty for none
};

struct RoundedWeights {
  Tensor levels;               // in the weights' shape
  Tensor scales, zero_points;  // single, or [rows, blocks]
  Tensor bias;
  std::vector<float> input_gains;  // what each input channel must first be multiplied by; empty for none
};

RoundedWeights round_weights(const WeightJob& job);

}  // namespace edgewise
