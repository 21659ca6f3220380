#pragma once

#include "compiler/graph/graph.h"

namespace edgewise {

// Constant weights that a model stores quantized, as (value - zero point) * scale. A row is all that follows
// the first axis, and each `block` of its elements share a scale and a zero point.
struct BlockWeights {
  Tensor values;               // int8, in the weights' shape
  Tensor scales, zero_points;  // float32 [rows, blocks]
  int64_t block;

  // Nothing for other weights, or where the blocks are too short to save space.
  static std::optional<BlockWeights> of(const Graph& graph, ValueId weights);
};

}  // namespace edgewise
