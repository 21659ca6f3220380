#pragma once

#include "graph/graph.h"

namespace edgewise {

// Which values of a float graph become 8-bit. The inputs of layers with weights do, and so does whatever
// feeds them through operators that have integer steps. Nothing else does, so final logits come straight from
// their sums and do not tie.
struct Placement {
  ValueIds values;
  // For each of `values`, the index of the first with which it shares a grid. Values that are only moved or
  // joined share one, so that doing so is a plain copy.
  std::vector<size_t> leaders;
};

// A float32 convolution or dense layer of a computed input with constant weights and bias.
bool has_quantizable_weights(const Graph& graph, const Node& node);

Placement place_quantizers(const Graph& graph);

}  // namespace edgewise
