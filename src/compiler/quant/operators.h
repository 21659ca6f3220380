#pragma once

#include "compiler/quant/excluded_nodes.h"
#include "compiler/quant/layers.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// An operator that a recipe can quantize, and that mixed precision gives a bit width of its own.
struct QuantizableOp {
  enum class Kind { kLayer, kTransposedLayer, kRecurrent, kEmbedding, kPositions, kAttention };

  Kind kind;
  const Node* node;              // for attention, the product of the queries and the keys
  const Node* mixing = nullptr;  // for attention, the product of the probabilities and the values
  int64_t macs = 0, weights = 0;
};

// Those that the scheme and the target have a quantized form for, in execution order.
std::vector<QuantizableOp> find_quantizable_ops(const Graph& graph, const Scheme& scheme,
                                                const QuantTarget& target);

}  // namespace edgewise
