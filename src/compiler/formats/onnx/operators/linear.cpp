// Convolutions and matrix products.
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "compiler/formats/onnx/operators/windows.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

Operand zero_bias(OnnxNode& n, const TensorType& weights) {
  return filled(n, 0, {weights.dtype, {weights.shape[0]}});
}

// Whether a product with these [outputs, inputs] or [inputs, outputs] is a dense layer, which fuses and
// quantizes.
bool suits_dense_layer(const TensorType& weights) {
  return weights.rank() == 2 && weights.elements() > 0 && ops::expect_float(weights).ok();
}

Operand dense(OnnxNode& n, const Operand& x, const Operand& weights,
              std::optional<ValueId> bias = std::nullopt) {
  const TensorType& type = n.graph().type(EW_TRY(weights));
  EW_TRY(ops::expect_dtype(n.graph().type(EW_TRY(x)), type.dtype));
  return n.add(ops::Conv{}, {x, weights, bias ? *bias : zero_bias(n, type)});
}

Operand lower_conv(OnnxNode& n) {
  return convolve(n, n.input(0), n.input(1), n.has(2) ? std::optional(n.input(2)) : std::nullopt);
}

Operand lower_matmul(OnnxNode& n) { return matrix_product(n, n.input(0), n.input(1)); }

Operand lower_gemm(OnnxNode& n) {
  const std::optional<ValueId> c = n.has(2) ? std::optional(n.input(2)) : std::nullopt;
  return general_product(n, n.input(0), n.input(1), c, n.real("alpha", 1), n.real("beta", 1));
}

// Lowered to Mul and Add, which simplify() folds into a preceding convolution.
Operand lower_batch_normalization(OnnxNode& n) {
  n.ignore({"momentum"});
  // Before opset 14, naming more outputs is what selects training, whether or not they are read.
  if (n.flag("training_mode") || n.output_count() > 1) {
    return unsupported("the node is in training mode").hint("export the model in evaluation mode");
  }
  if (!n.flag("spatial", true) && n.rank(1) > 1)
    return unsupported("statistics for each pixel are not supported");
  const int64_t axis = n.rank() > 1 ? 1 : 0;
  const auto statistic = [&](size_t index) {
    return n.along_axis(n.cast(n.input(index), DType::kFloat64), axis, n.rank());
  };
  const ValueId variance = EW_TRY(statistic(4));
  for (size_t i = 1; i < 5; ++i) {
    if (n.type(i).elements() != (axis ? n.shape()[axis] : 1))
      return invalid("input {} is {}, which does not suit {}", i, n.type(i), n.type());
  }
  const Operand deviation =
      n.unary(ops::UnaryKind::kSqrt, n.sum(variance, n.number(n.real("epsilon", 1e-5f), variance)));
  const Operand factor = n.divide(statistic(1), deviation);
  const Operand offset = n.multiply(statistic(3), factor);
  const Operand shift = n.cast(n.subtract(statistic(2), offset), n.type().dtype);
  return n.sum(n.multiply(n.input(), n.cast(factor, n.type().dtype)), shift);
}

constexpr OnnxOperator kLinear[] = {
    {"BatchNormalization", {5, 5}, lower_batch_normalization, "not in training mode"},
    {"Conv", {2, 3}, lower_conv, "1-D and 2-D"},
    {"Gemm", {2, 3}, lower_gemm},
    {"MatMul", {2, 2}, lower_matmul},
};

}  // namespace

Operand convolve(OnnxNode& n, const Operand& x, const Operand& weights, std::optional<ValueId> bias) {
  const TensorType& input = n.graph().type(EW_TRY(x));
  const TensorType& filters = n.graph().type(EW_TRY(weights));
  if (input.rank() < 3 || filters.rank() != input.rank() || filters.dtype != input.dtype) {
    return invalid("weights {} do not fit input {}", filters, input);
  }
  if (filters.elements() == 0) return unsupported("weights {} are empty", filters);
  const ops::Window window =
      EW_TRY(read_window(n, input.shape, {filters.shape.begin() + 2, filters.shape.end()}));
  const Operand y =
      n.add(ops::Conv{{window, n.integer("group", 1)}},
            {with_two_axes(n, x), with_two_axes(n, weights), bias ? *bias : zero_bias(n, filters)});
  return with_rank(n, y, input.rank());
}

Operand matrix_product(OnnxNode& n, const Operand& a, const Operand& b) {
  const TensorType& left = n.graph().type(EW_TRY(a));
  const TensorType& right = n.graph().type(EW_TRY(b));
  if (left.rank() == 0 || right.rank() == 0) return invalid("cannot multiply {} by {}", left, right);
  const Node* producer = n.graph().producer(*b);
  const bool is_weights = n.graph().constant(*b) || (producer && producer->op.is<ops::Dequantize>() &&
                                                     n.graph().constant(producer->inputs[0]));
  if (is_weights && suits_dense_layer(right)) return dense(n, a, n.transpose(b, {1, 0}));

  // A vector is a matrix of one row or column, whose extra axis goes again afterwards.
  const ValueId product =
      EW_TRY(n.add(ops::MatMul{}, {left.rank() == 1 ? n.reshape(a, {1, left.shape[0]}) : a,
                                   right.rank() == 1 ? n.reshape(b, {right.shape[0], 1}) : b}));
  Shape shape = n.graph().shape(product);
  if (left.rank() == 1) shape.erase(shape.end() - 2);
  if (right.rank() == 1) shape.pop_back();
  return n.reshape(product, shape);
}

Operand general_product(OnnxNode& n, ValueId a, ValueId b, std::optional<ValueId> c, float alpha,
                        float beta) {
  const TensorType &left = n.graph().type(a), &right = n.graph().type(b);
  if (left.rank() != 2 || right.rank() != 2)
    return invalid("the node takes two matrices, not {} and {}", left, right);
  if (!is_float(left.dtype) && (alpha != 1 || beta != 1))
    return unsupported("integer matrices cannot be scaled");
  const Axes kept = {0, 1}, swapped = {1, 0};
  const Operand x = n.transpose(a, n.flag("transA") ? swapped : kept);
  const bool b_is_transposed = n.flag("transB");
  const int64_t columns = right.shape[b_is_transposed ? 0 : 1];
  ValueId product = 0;
  if (suits_dense_layer(right)) {
    const Operand weights = n.transpose(b, b_is_transposed ? kept : swapped);
    if (c && n.graph().shape(*c) == Shape{columns} && alpha == 1 && beta == 1) return dense(n, x, weights, c);
    product = EW_TRY(n.scale(dense(n, x, weights), alpha));
  } else {
    product =
        EW_TRY(n.scale(n.add(ops::MatMul{}, {x, n.transpose(b, b_is_transposed ? swapped : kept)}), alpha));
  }
  if (!c || beta == 0) return product;
  return n.reshape(n.sum(product, n.scale(*c, beta)), n.graph().shape(product));
}

OnnxOperators linear_operators() { return kLinear; }

}  // namespace edgewise::formats
