// Dynamic quantization: a scale and zero point that are computed at run time, and exact int32 accumulation.
#include <algorithm>
#include <utility>

#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "compiler/formats/onnx/operators/windows.h"
#include "engine/ops/checks.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;

Result<ValueIds> lower_dynamic_quantize(OnnxNode& n) {
  return n.add_node(ops::DynamicQuantize{}, {n.input()});
}

// Inputs 0 and 1 are quantized values, and 2 and 3 their zero points.
Result<void> check_quantized_inputs(OnnxNode& n) {
  for (const size_t i : {0, 1}) {
    const DType dtype = n.type(i).dtype;
    if (dtype != DType::kInt8 && dtype != DType::kUint8)
      return invalid("the node takes 8-bit integers, not {}", dtype);
    if (n.has(i + 2)) EW_TRY(ops::expect_dtype(n.type(i + 2), dtype));
  }
  return {};
}

// An input minus its zero point, which is per-tensor or lies along `axis`.
Operand centred_input(OnnxNode& n, size_t index, int64_t axis, DType dtype) {
  Operand wide = n.cast(n.input(index), dtype);
  if (!n.has(index + 2)) return wide;
  Operand zero_point = n.cast(n.input(index + 2), dtype);
  if (n.type(index + 2).elements() == 1) {
    zero_point = n.reshape(zero_point, {});
  } else if (n.rank(index + 2) == 1) {
    zero_point = n.along_axis(zero_point, axis, n.rank(index));
  }
  return n.reshape(n.subtract(wide, zero_point), n.shape(index));
}

// The constant weights minus their zero points: int8 if they fit, which has faster kernels, or else int16.
Operand centred_weights(OnnxNode& n, int64_t axis) {
  const ValueId wide = EW_TRY(centred_input(n, 1, axis, DType::kInt16));
  const Tensor* weights = n.graph().constant(wide);
  const auto fits = [](int16_t weight) { return std::in_range<int8_t>(weight); };
  return weights && std::ranges::all_of(weights->values<int16_t>(), fits) ? n.cast(wide, DType::kInt8) : wide;
}

// Converts int8 to uint8 by adding 128.
Operand as_unsigned(OnnxNode& n, const Operand& x) {
  if (n.type().dtype == DType::kUint8) return x;
  const Operand bits = n.cast(x, DType::kUint8);
  return n.binary(BinaryKind::kXor, bits, n.number(128, bits));
}

Operand input_zero_point(OnnxNode& n) { return as_unsigned(n, scalar_input(n, 2, 0, n.type().dtype)); }

// Accumulates (x - zero point) * weights, without padding. The operator needs a constant zero point, so it
// runs with 0, and the real zero point's term is subtracted afterwards.
Operand integer_layer(OnnxNode& n, const ops::ConvGeometry& geometry, const Operand& x,
                      const Operand& weights) {
  const TensorType& type = n.graph().type(EW_TRY(weights));
  const Operand unused = filled(n, 0, {DType::kFloat32, {type.shape[0]}});
  const ValueId sums =
      EW_TRY(n.add(ops::QuantizedConv{geometry, 0, DType::kInt32}, {x, weights, unused, unused}));
  const Operand rows =
      n.cast(n.reshape(weights, {type.shape[0], type.extent(1, type.rank())}), DType::kInt32);
  const Operand totals = n.add(ops::Reduce{ops::ReduceKind::kSum, {1}}, {rows});
  const Operand excess = n.multiply(totals, n.cast(input_zero_point(n), DType::kInt32));
  const TensorType& result = n.graph().type(sums);
  return n.subtract(sums, n.along_axis(excess, geometry.channel_axis(result, type), result.rank()));
}

Operand lower_matmul_integer(OnnxNode& n) {
  EW_TRY(check_quantized_inputs(n));
  const bool has_weights = n.rank(1) == 2 && n.type(1).elements() > 0 && n.graph().constant(n.input(1)) &&
                           (!n.has(3) || n.graph().constant(n.input(3)));
  if (has_weights && (!n.has(2) || n.type(2).elements() == 1)) {
    const Operand weights = n.transpose(centred_weights(n, -1), {1, 0});
    return integer_layer(n, {}, as_unsigned(n, n.input()), weights);
  }
  const Operand a = centred_input(n, 0, -2, DType::kInt32), b = centred_input(n, 1, -1, DType::kInt32);
  return matrix_product(n, a, b);
}

Operand lower_conv_integer(OnnxNode& n) {
  EW_TRY(check_quantized_inputs(n));
  if (n.rank() < 3 || n.rank(1) != n.rank())
    return invalid("weights {} do not fit input {}", n.type(1), n.type());
  EW_TRY(n.constant(1));
  if (n.has(3)) EW_TRY(n.constant(3));
  ops::Window window = EW_TRY(read_window(n, n.shape(), {n.shape(1).begin() + 2, n.shape(1).end()}));
  Operand x = with_two_axes(n, as_unsigned(n, n.input()));
  if (window.is_padded()) {
    const ops::Pad pad{{0, 0, window.rows.pad_before, window.columns.pad_before},
                       {0, 0, window.rows.pad_after, window.columns.pad_after}};
    x = n.add(pad, {x, input_zero_point(n)});
    for (ops::WindowAxis* slide : {&window.rows, &window.columns}) slide->pad_before = slide->pad_after = 0;
  }
  const Operand weights = with_two_axes(n, centred_weights(n, 0));
  return with_rank(n, integer_layer(n, {window, n.integer("group", 1)}, x, weights), n.rank());
}

constexpr OnnxOperator kIntegers[] = {
    {"ConvInteger", {2, 4}, lower_conv_integer, "1-D and 2-D, with weights known at compile time"},
    {"DynamicQuantizeLinear", {1, 1}, lower_dynamic_quantize},
    {"MatMulInteger", {2, 4}, lower_matmul_integer},
};

}  // namespace

OnnxOperators integer_operators() { return kIntegers; }

}  // namespace edgewise::formats
