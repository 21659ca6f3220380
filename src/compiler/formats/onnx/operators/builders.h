// Building blocks for several families of operators. Constants are made with graph operators, so that the
// folding budget bounds what a hostile size can allocate.
#pragma once

#include "compiler/formats/onnx/node.h"

namespace edgewise::formats {

Operand filled(OnnxNode& n, double value, const TensorType& type);
// The int64 list 0, 1, ... count - 1.
Operand count_up(OnnxNode& n, int64_t count);
// An int64 matrix of each element's column less its row, which is 0 on the diagonal.
Operand diagonal_numbers(OnnxNode& n, int64_t rows, int64_t columns);

// condition ? a : b
Operand choose(OnnxNode& n, const Operand& condition, const Operand& a, const Operand& b);
// The elements [start, start + count) of one axis.
Operand part_of(OnnxNode& n, const Operand& x, int64_t axis, int64_t start, int64_t count);
// x as float64 where it holds integers, for formulas that need fractions.
Operand as_real(OnnxNode& n, const Operand& x);

// An input that may be absent, as a scalar of `dtype`.
Operand scalar_input(OnnxNode& n, size_t index, double fallback, DType dtype);
// An input of one element that must be known now.
Result<Tensor> constant_scalar(OnnxNode& n, size_t index);

// Softmax along the node's axis. Before opset 13 that axis and all later ones count as one.
Operand softmax_of(OnnxNode& n, const Operand& x, int64_t opset, bool logarithm = false);
// Gemm, with the node's transA and transB.
Operand general_product(OnnxNode& n, ValueId a, ValueId b, std::optional<ValueId> c, float alpha, float beta);

}  // namespace edgewise::formats
