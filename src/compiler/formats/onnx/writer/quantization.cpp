#include <algorithm>

#include "compiler/formats/onnx/tensors.h"
#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {
namespace {

// The axis along which a scale of this shape varies, in a tensor of `rank`.
Result<int64_t> quantization_axis(const TensorType& scale, int64_t rank) {
  const auto varying = std::ranges::find(scale.shape, scale.elements());
  if (varying == scale.shape.end()) return unsupported("scales along several axes have no form in ONNX");
  return rank - (scale.shape.end() - varying);
}

void need_opset_for(OnnxWriter& w, DType scale, DType quantized) {
  if (scale == DType::kFloat16) w.need_opset(19);
  if (size_of(quantized) == 2) w.need_opset(21);
}

Written write_qdq(OnnxWriter& w, std::string_view op_type) {
  const Tensor *scale = w.graph().constant(w.node().inputs[1]),
               *zero_point = w.graph().constant(w.node().inputs[2]);
  if (scale && zero_point) return w.add_qdq(op_type, w.input(), w.type().rank(), *scale, *zero_point);
  need_opset_for(w, w.type(1).dtype, w.type(2).dtype);
  if (w.type(1).rank() == 0) return w.add(op_type, {w.input(0), w.input(1), w.input(2)});
  const int64_t axis = EW_TRY(quantization_axis(w.type(1), w.type().rank()));
  const Name flat = w.list({-1});
  return w.add(op_type,
               {w.input(0), w.add("Reshape", {w.input(1), flat}), w.add("Reshape", {w.input(2), flat})},
               {{"axis", axis}});
}

Written write_float8(OnnxWriter& w, std::string_view op_type) {
  const Tensor* scale = w.graph().constant(w.node().inputs[1]);
  if (!scale || scale->elements() != 1)
    return unsupported("float8 can be written only with one constant scale");
  return w.add_qdq(op_type, w.input(), w.type().rank(), *scale, Tensor::scalar(uint8_t{0}), Packing::kFloat8);
}

}  // namespace

Result<Name> OnnxWriter::add_qdq(std::string_view op_type, const Name& x, int64_t rank, const Tensor& scale,
                                 const Tensor& zero_point, Packing packing, int64_t block,
                                 int64_t block_axis) {
  need_opset_for(*this, scale.dtype(), zero_point.dtype());
  if (block > 0)
    return add(op_type, {x, constant(scale), constant(zero_point, packing)},
               {{"axis", block_axis}, {"block_size", block}});
  if (scale.elements() == 1)
    return add(op_type, {x, constant(scale.reshaped({})), constant(zero_point.reshaped({}), packing)});
  if (op_type == "DequantizeLinear" &&
      !quantization_axis(scale.type(), rank).ok()) {  // blocked, so decomposed
    const NodeAttributes to_real = {{"to", int64_t{dtype_to_onnx(scale.dtype())}}};
    const Name quantized = add("Cast", {x}, to_real), zero = add("Cast", {constant(zero_point)}, to_real);
    const Name centred = add("Sub", {quantized, zero});
    return add("Mul", {centred, constant(scale)});
  }
  const int64_t axis = EW_TRY(quantization_axis(scale.type(), rank));
  const Shape flat = {scale.elements()};
  return add(op_type, {x, constant(scale.reshaped(flat)), constant(zero_point.reshaped(flat), packing)},
             {{"axis", axis}});
}

Written write(OnnxWriter& w, const ops::Quantize& /*op*/) { return write_qdq(w, "QuantizeLinear"); }
Written write(OnnxWriter& w, const ops::Dequantize& /*op*/) { return write_qdq(w, "DequantizeLinear"); }

Result<Names> write(OnnxWriter& w, const ops::DynamicQuantize& /*op*/) {
  return w.add("DynamicQuantizeLinear", {w.input()}, {}, 3);
}

Written write(OnnxWriter& w, const ops::ToFloat8& op) {
  if (!op.saturates) return unsupported("float8 without saturation cannot be written back to ONNX");
  return write_float8(w, "QuantizeLinear");
}

Written write(OnnxWriter& w, const ops::FromFloat8& /*op*/) { return write_float8(w, "DequantizeLinear"); }

// Blocks lie along one axis, so a convolution's weights are stored as a matrix.
Written write(OnnxWriter& w, const StoredWeights& op) {
  const auto part = [&](size_t index) { return *w.graph().constant(w.node().inputs[index]); };
  if (w.node().inputs.size() == 1)
    return w.add("Cast", {w.input()}, {{"to", int64_t{dtype_to_onnx(DType::kFloat32)}}});
  const Shape& shape = w.result().shape;
  const Shape stored = op.block > 0 ? Shape{shape[0], w.result().elements() / shape[0]} : shape;
  const Name quantized = w.constant(part(0).reshaped(stored), op.packing);
  const Name weights =
      EW_TRY(w.add_qdq("DequantizeLinear", quantized, 2, part(1), part(2), op.packing, op.block, 1));
  return stored == shape ? weights : w.add("Reshape", {weights, w.list(shape)});
}

Written write(OnnxWriter& /*w*/, const ops::QuantizedConv& /*op*/) {
  return unsupported(
             "a layer that is quantized already (ConvInteger or MatMulInteger) cannot be written again")
      .hint("start from the float model");
}

}  // namespace edgewise::formats
