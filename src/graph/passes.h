// Whole-graph passes. Each keeps the names and types of the inputs and outputs.
#pragma once

#include "graph/graph.h"

namespace edgewise {

// Computes in float32 what the model computes in float16. Constant convolution weights stay as they are
// stored.
Result<Graph> widen_halves(const Graph& graph);

// Drops what does nothing, and folds scales, shifts, padding and activations into convolutions. The result
// can still be written as ONNX.
Result<Graph> simplify(Graph graph);

// Turns every window channels last, and carries that order through the operators between them, so that data
// is transposed only where an operator depends on the order of its elements.
Result<Graph> to_channels_last(const Graph& graph);

// simplify(), and what only a plan can express: integer steps for Dequantize, operator, Quantize, and fused
// residual additions.
Result<Graph> fuse(Graph graph);

// Evaluates Dequantize on constants, for the weights that no integer step took.
Result<Graph> dequantize_constants(Graph graph);

}  // namespace edgewise
