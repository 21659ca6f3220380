// A per-tensor scale wastes precision on all channels but the widest. Multiplying a channel where it is
// produced and dividing it where it is read preserves the model's function, and gives the channel a scale of
// its own. That is cross-layer equalization between convolutions, SmoothQuant after a normalization, and
// per-channel activation quantization before a depthwise layer.
#pragma once

#include "compiler/quant/calibration/statistics.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

struct Equalized {
  Graph graph;                              // with the same layers, in the same order
  std::vector<std::vector<float>> factors;  // by layer, the multiplier of each input channel
  // By value, for when there are no samples to calibrate on again. A rescaled value has only its extremes.
  std::vector<Histogram> estimates;
};

// Equalizes the weight ranges if weights are quantized `per_tensor`, and otherwise the activation ranges.
Result<Equalized> equalize(const Graph& graph, const Statistics& statistics, const QuantTarget& target,
                           bool per_tensor);

}  // namespace edgewise
