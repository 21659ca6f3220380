// Whole-graph passes. Each keeps the names and types of the inputs and outputs.
#pragma once

#include "compiler/graph/graph.h"

namespace edgewise {

// Computes in float32 what the model computes in float16. Constant convolution weights stay as they are
// stored, and their layers are marked `in_halves`.
Result<Graph> widen_fp16(const Graph& graph);

// Stores convolution weights as float16 where that changes none of them.
Result<Graph> narrow_weights(const Graph& graph);

// Drops what does nothing, finds the activations and normalisations that a model spells out, and folds
// scales, shifts, padding and clamps into the steps before them. The result can still be written as ONNX.
Result<Graph> simplify(Graph graph);

// What suits a plan and not a recipe, and is easier to see in the model's own layout: attention as one step,
// and scales and shifts folded into the layers after them, which would widen the ranges that a recipe
// quantizes.
Result<Graph> specialize(Graph graph);

// Turns every window channels last, and carries that order through the operators between them, so that data
// is transposed only where an operator depends on the order of its elements.
Result<Graph> to_channels_last(const Graph& graph);

// What only a plan can express, for a graph that is channels last: integer steps for Dequantize, operator,
// Quantize, fused residual additions, and channel shuffles without a transposition.
Result<Graph> fuse(Graph graph);

// Evaluates Dequantize on constants, for the weights that no integer step took.
Result<Graph> dequantize_constants(Graph graph);

}  // namespace edgewise
