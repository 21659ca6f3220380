// Shared by the operators with a sliding window. Our window has two axes, so a 1-D signal becomes a column.
#pragma once

#include "compiler/formats/onnx/node.h"

namespace edgewise::formats {

// From the attributes kernel_shape, strides, dilations, pads and auto_pad. `kernel` stands in for a missing
// kernel_shape.
Result<std::vector<ops::WindowAxis>> read_slides(OnnxNode& n, const Shape& input, const Shape& kernel = {});
// read_slides() for at most two axes.
Result<ops::Window> read_window(OnnxNode& n, const Shape& input, const Shape& kernel = {});

// [a, b, length] as [a, b, length, 1]; a value with four axes as it is.
Operand with_two_axes(OnnxNode& n, const Operand& x);
// Undoes with_two_axes(), if `rank` is 3.
Operand with_rank(OnnxNode& n, const Operand& x, int64_t rank);

// A Conv with the node's attributes, on these operands.
Operand convolve(OnnxNode& n, const Operand& x, const Operand& weights, std::optional<ValueId> bias);
// MaxPool or AveragePool with the node's attributes.
Operand pooled(OnnxNode& n, const Operand& x, ops::PoolKind kind);
// Over every axis after the channels.
Operand pooled_globally(OnnxNode& n, const Operand& x, ops::ReduceKind kind);
// a times b, as NumPy's matmul.
Operand matrix_product(OnnxNode& n, const Operand& a, const Operand& b);

}  // namespace edgewise::formats
