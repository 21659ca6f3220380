// QuantizeLinear, DequantizeLinear and the QOperator forms. QOperator nodes are lowered to QDQ, so that one
// set of fusion rules serves both formats.
#include <algorithm>

#include "compiler/formats/onnx/narrow_types.h"
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"
#include "compiler/formats/onnx/operators/windows.h"
#include "engine/ops/checks.h"
#include "engine/ops/float8.h"

namespace edgewise::formats {
namespace {

// Shapes a scale or a zero point to broadcast over `shape`. It is per-tensor, per-axis or blocked.
Operand spread_over(OnnxNode& n, const Operand& parameter, const Shape& shape, int64_t axis, int64_t block) {
  const TensorType& type = n.graph().type(EW_TRY(parameter));
  if (type.elements() == 1) return n.reshape(parameter, {});
  if (block == 0) return type.rank() == 1 ? n.along_axis(parameter, axis, std::ssize(shape)) : parameter;
  axis = EW_TRY(resolve_axis(axis, std::ssize(shape)));
  Shape expected = shape;
  if (block > 0) expected[axis] = divide_up(shape[axis], std::min(block, kMaxElements));
  if (block < 0 || type.shape != expected)
    return invalid("{} does not suit blocks of {} in {}", type, block, format_shape(shape));
  if (expected[axis] == 1) return parameter;
  const Operand blocks = n.divide(count_up(n, shape[axis]), n.add_constant(Tensor::scalar(block)));
  return n.add(ops::Gather{axis}, {parameter, blocks});
}

// The scale that is input `first` of a node, and the zero point after it.
struct ParamInputs {
  size_t first;
  int64_t axis = 1, block = 0;
  DType real = DType::kFloat32;

  // Widens 4-bit zero points to 8 bits.
  Operand zero_points(OnnxNode& n) const { return n.cast(n.input(first + 1), n.type(first + 1).dtype); }

  Operand apply(OnnxNode& n, const Op& op, const Operand& x, DType quantized) const {
    if (!n.has(first)) return invalid("input {} is missing", first);
    const Shape& shape = n.graph().shape(EW_TRY(x));
    const ValueId scale = EW_TRY(n.cast(spread_over(n, n.input(first), shape, axis, block), real));
    const ValueId zero_point = EW_TRY(n.has(first + 1) ? spread_over(n, zero_points(n), shape, axis, block)
                                                       : filled(n, 0, {quantized}));
    const Shape common = EW_TRY(ops::broadcast(n.graph().types({scale, zero_point})));
    const auto widened = [&](ValueId value) -> Operand {
      return n.graph().shape(value) == common ? value : n.add(ops::Expand{common}, {value});
    };
    return n.add(op, {x, widened(scale), widened(zero_point)});
  }
};

ParamInputs own_params(OnnxNode& n) {
  return {1, n.integer("axis", 1), n.integer("block_size", 0), n.type(1).dtype};
}

// Saturates 8-bit values to 4 bits.
Operand in_four_bits(OnnxNode& n, const Operand& quantized) {
  const double lowest = n.graph().type(EW_TRY(quantized)).dtype == DType::kInt8 ? -8 : 0;
  const Operand floored = n.binary(ops::BinaryKind::kMax, quantized, n.number(lowest, quantized));
  const ValueId narrow = EW_TRY(n.binary(ops::BinaryKind::kMin, floored, n.number(lowest + 15, quantized)));
  n.narrow_values().add(narrow, lowest < 0 ? kInt4Code : kUint4Code);
  return narrow;
}

// A float8 zero point only gives the type.
Operand apply_float8_scale(OnnxNode& n, const Op& op, const Operand& x) {
  const Tensor* zeros = n.has(2) ? n.graph().constant(n.input(2)) : nullptr;
  const auto is_zero = [](std::byte bits) { return ops::Float8::value_of(static_cast<uint8_t>(bits)) == 0; };
  if (n.has(2) && !(zeros && std::ranges::all_of(zeros->bytes(), is_zero)))
    return unsupported("a float8 zero point must be 0");
  const ParamInputs params = own_params(n);
  return n.add(op, {x, spread_over(n, n.input(1), n.type().shape, params.axis, params.block)});
}

Operand lower_quantize(OnnxNode& n) {
  const bool saturates = n.integer("saturate", 1) != 0;  // applies only to float8
  if (EW_TRY(n.dtype("precision", DType::kFloat32)) != DType::kFloat32)
    return unsupported("`precision` must be float32");
  const Operand x = n.type().dtype == DType::kInt32 ? n.cast(n.input(), DType::kFloat32) : n.input();
  const int64_t code = n.integer("output_dtype", 0);
  if ((n.has(2) ? n.narrow_values().code_of(n.input(2)) : code) == kFloat8Code) {
    const ValueId bits = EW_TRY(apply_float8_scale(n, ops::ToFloat8{saturates}, x));
    n.narrow_values().add(bits, kFloat8Code);
    return bits;
  }
  const std::optional<DType> holder = four_bit_holder(code);
  const DType dtype = holder ? *holder : EW_TRY(n.dtype("output_dtype", DType::kUint8));
  const Operand quantized = own_params(n).apply(n, ops::Quantize{}, x, dtype);
  const bool has_four_bits = n.has(2) ? n.narrow_values().contains(n.input(2)) : holder.has_value();
  return has_four_bits ? in_four_bits(n, quantized) : quantized;
}

Operand lower_dequantize(OnnxNode& n) {
  const DType result = EW_TRY(n.dtype("output_dtype", n.type(1).dtype));
  if (n.narrow_values().code_of(n.input(0)) == kFloat8Code)
    return n.cast(apply_float8_scale(n, ops::FromFloat8{}, n.input()), result);
  return n.cast(own_params(n).apply(n, ops::Dequantize{}, n.input(), n.type().dtype), result);
}

// An input that is followed by its scale and its zero point.
Operand real_input(OnnxNode& n, size_t index, int64_t axis = 1) {
  if (!n.has(index)) return invalid("input {} is missing", index);
  return ParamInputs{index + 1, axis}.apply(n, ops::Dequantize{}, n.input(index), n.type(index).dtype);
}

// Quantizes the result, with the scale that is input `scale`.
Operand quantized_result(OnnxNode& n, const Operand& y, size_t scale) {
  return ParamInputs{scale}.apply(n, ops::Quantize{}, y, n.type().dtype);
}

// An int32 bias has the input's scale times the weights', which are inputs 1 and 4.
Result<std::optional<ValueId>> real_bias(OnnxNode& n, size_t index, double factor = 1) {
  if (!n.has(index)) return std::optional<ValueId>();
  const Operand steps = n.multiply(n.reshape(n.input(4), {n.type(4).elements()}), n.reshape(n.input(1), {}));
  const Operand scale = n.scale(steps, factor);
  const Operand zeros = filled(n, 0, {n.type(index).dtype, {n.type(4).elements()}});
  return std::optional(EW_TRY(n.add(ops::Dequantize{}, {n.input(index), scale, zeros})));
}

Operand lower_qlinear_conv(OnnxNode& n) {
  const Operand x = real_input(n, 0), weights = real_input(n, 3, 0);
  return quantized_result(n, convolve(n, x, weights, EW_TRY(real_bias(n, 8))), 6);
}

Operand lower_qlinear_matmul(OnnxNode& n) {
  const Operand a = real_input(n, 0, -2), b = real_input(n, 3, -1);
  return ParamInputs{6, -2}.apply(n, ops::Quantize{}, matrix_product(n, a, b), n.type().dtype);
}

Operand lower_qgemm(OnnxNode& n) {
  const float alpha = n.real("alpha", 1);
  const ValueId a = EW_TRY(real_input(n, 0)), b = EW_TRY(real_input(n, 3, n.flag("transB") ? 0 : 1));
  const Operand y = general_product(n, a, b, EW_TRY(real_bias(n, 6, alpha)), alpha, 1);
  return n.has(7) ? quantized_result(n, y, 7) : y;
}

template <ops::BinaryKind kKind>
Operand lower_qlinear_binary(OnnxNode& n) {
  return quantized_result(n, n.add(ops::Binary{kKind}, {real_input(n, 0), real_input(n, 3)}), 6);
}

Operand lower_qlinear_concat(OnnxNode& n) {
  ValueIds parts;
  for (size_t i = 2; i < n.input_count(); i += 3) parts.push_back(EW_TRY(real_input(n, i)));
  const int64_t axis = EW_TRY(resolve_axis(EW_TRY(n.integer("axis")), n.rank(2)));
  return ParamInputs{0}.apply(n, ops::Quantize{}, EW_TRY(n.add_node(ops::Concat{axis}, parts))[0],
                              n.type(2).dtype);
}

template <bool kIsGlobal>
Operand lower_qlinear_average(OnnxNode& n) {
  const int64_t channels = EW_TRY(resolve_axis(1, n.rank()));
  const Axes stored =
      n.flag("channels_last") ? order_with_last(channels, n.rank()) : ops::identity_order(n.rank());
  const Operand x = n.transpose(real_input(n, 0), ops::inverse_order(stored));
  const Operand y =
      kIsGlobal ? pooled_globally(n, x, ops::ReduceKind::kMean) : pooled(n, x, ops::PoolKind::kAverage);
  return n.transpose(quantized_result(n, y, 3), stored);
}

Operand lower_qlinear_sigmoid(OnnxNode& n) {
  return quantized_result(n, n.unary(ops::UnaryKind::kSigmoid, real_input(n, 0)), 3);
}

Operand lower_qlinear_leaky_relu(OnnxNode& n) {
  return quantized_result(n, n.unary(ops::UnaryKind::kLeakyRelu, real_input(n, 0), n.real("alpha", 0.01f)),
                          3);
}

Operand lower_qlinear_softmax(OnnxNode& n) {
  const int64_t opset = EW_TRY(n.integer("opset"));
  // QLinearSoftmax's default axis is the last, whatever the opset.
  return quantized_result(n, softmax_of(n, real_input(n, 0), n.has("axis") ? opset : kNewestOpset), 3);
}

constexpr std::string_view kDequantizeLimits = "4, 8, 16 and 32-bit integers, and float8e4m3fn",
                           kQuantizeLimits = "4, 8 and 16-bit integers, and float8e4m3fn";

constexpr OnnxOperator kQuantization[] = {
    {"DequantizeLinear", {2, 3}, lower_dequantize, kDequantizeLimits},
    {"QLinearConv", {8, 9}, lower_qlinear_conv, "1-D and 2-D"},
    {"QLinearMatMul", {8, 8}, lower_qlinear_matmul, "in float32 unless the second matrix is constant"},
    {"QuantizeLinear", {2, 3}, lower_quantize, kQuantizeLimits},
    {"com.microsoft.DequantizeLinear", {2, 3}, lower_dequantize, kDequantizeLimits},
    {"com.microsoft.QGemm", {5, 9}, lower_qgemm},
    {"com.microsoft.QLinearAdd", {2, 8}, lower_qlinear_binary<ops::BinaryKind::kAdd>},
    {"com.microsoft.QLinearAveragePool", {2, 5}, lower_qlinear_average<false>},
    {"com.microsoft.QLinearConcat", {5, kManyInputs}, lower_qlinear_concat},
    {"com.microsoft.QLinearGlobalAveragePool", {2, 5}, lower_qlinear_average<true>},
    {"com.microsoft.QLinearLeakyRelu", {2, 5}, lower_qlinear_leaky_relu},
    {"com.microsoft.QLinearMul", {2, 8}, lower_qlinear_binary<ops::BinaryKind::kMul>},
    {"com.microsoft.QLinearSigmoid", {2, 5}, lower_qlinear_sigmoid},
    {"com.microsoft.QLinearSoftmax", {2, 5}, lower_qlinear_softmax},
    {"com.microsoft.QuantizeLinear", {2, 3}, lower_quantize, kQuantizeLimits},
};

}  // namespace

OnnxOperators quantization_operators() { return kQuantization; }

}  // namespace edgewise::formats
