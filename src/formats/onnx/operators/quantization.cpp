#include "formats/onnx/operators.h"

namespace edgewise::formats {
namespace {

// Applies `op` with a scale and a zero point that are single, or that lie along the node's axis.
Operand apply_grid(OnnxNode& n, const Op& op, DType levels) {
  const int64_t axis = n.integer("axis", 1);
  if (n.integer("block_size", 0) != 0) return unsupported("scales for blocks are not supported");
  const ValueId zero_point = n.has(2) ? n.input(2) : n.add_constant(Tensor({levels, n.shape(1)}));
  if (n.type(1).elements() == 1)
    return n.add(op, {n.input(), n.reshape(n.input(1), {}), n.reshape(zero_point, {})});
  return n.add(
      op, {n.input(), n.along_axis(n.input(1), axis, n.rank()), n.along_axis(zero_point, axis, n.rank())});
}

Operand lower_quantize(OnnxNode& n) {
  n.ignore({"saturate"});  // it concerns 8-bit floats alone
  return apply_grid(n, ops::Quantize{}, EW_TRY(n.dtype("output_dtype", DType::kUint8)));
}

Operand lower_dequantize(OnnxNode& n) {
  const DType result = EW_TRY(n.dtype("output_dtype", n.type(1).dtype));
  return n.cast(apply_grid(n, ops::Dequantize{}, n.type().dtype), result);
}

constexpr OnnxOperator kQuantization[] = {
    {"DequantizeLinear", {2, 3}, lower_dequantize, "8, 16 and 32-bit integers, without blocks"},
    {"QuantizeLinear", {2, 3}, lower_quantize, "8 and 16-bit integers, without blocks"},
};

}  // namespace

OnnxOperators quantization_operators() { return kQuantization; }

}  // namespace edgewise::formats
