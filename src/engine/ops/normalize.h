#pragma once

#include "engine/ops/clamp.h"
#include "engine/ops/window.h"

namespace edgewise::ops {

// LayerNorm, RMSNorm, GroupNorm and InstanceNorm. Inputs: x, and a gain and a bias for each channel. Gives
// clamp((x - mean) / sqrt(variance + epsilon) * gain + bias).
struct Normalize {
  static constexpr std::string_view kName = "Normalize";
  static constexpr Arity kInputs{3, 3};
  enum Input { kInput, kGains, kBias };
  float epsilon = 0;
  bool centred = true;  // false for RMSNorm, where the mean counts as zero
  // With 0, the last axis holds the channels, and each line along it has its own mean and variance. Otherwise
  // the first axis is a batch, and each group of an item's channels has them, over all its pixels.
  int64_t groups = 0;
  Layout layout = Layout::kChannelsFirst;
  Clamp clamp;

  int64_t channels(const TensorType& x) const {
    return groups == 0 || layout == Layout::kChannelsLast ? x.shape.back() : x.shape[1];
  }
  void fields(FieldVisitor& visit);
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

}  // namespace edgewise::ops
