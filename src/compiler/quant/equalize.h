// One scale for a whole tensor wastes levels on all channels but the largest. Where a channel can be
// multiplied in the layer that makes it and divided in those that read it, the model's function stays, and
// its channels can be brought to like sizes. That is cross-layer equalization between convolutions, and
// smoothing after a normalisation.
#pragma once

#include "compiler/quant/calibration/statistics.h"

namespace edgewise {

struct Equalized {
  Graph graph;                            // with the same layers, in the same order
  std::vector<std::vector<float>> gains;  // for each layer, what each of its input channels was multiplied by
};

// With `per_tensor` weights, it is their channels that are brought to like sizes.
Result<Equalized> equalize(const Graph& graph, const Statistics& statistics, bool per_tensor);

}  // namespace edgewise
