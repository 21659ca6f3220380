// A per-tensor scale wastes precision on all channels but the widest. Multiplying a channel in its producer
// and dividing it in its readers preserves the model's function, and evens out the ranges. This is
// cross-layer equalization between convolutions, and SmoothQuant-style smoothing after a normalization.
#pragma once

#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

struct Equalized {
  Graph graph;                              // with the same layers, in the same order
  std::vector<std::vector<float>> factors;  // by layer, the multiplier of each input channel
};

// Equalizes the weight ranges if weights are quantized `per_tensor`, and otherwise the activation ranges.
Result<Equalized> equalize(const Graph& graph, const Statistics& statistics, bool per_tensor);

}  // namespace edgewise
