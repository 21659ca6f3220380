#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {
namespace {

using ops::Conv;

// Widening an fp16 model leaves fp16 weights under a float32 layer, which ONNX does not allow.
Name layer_weights(OnnxWriter& w) {
  const Tensor* weights = w.graph().constant(w.node().inputs[Conv::kWeights]);
  return weights && weights->dtype() != w.type().dtype ? w.constant(weights->converted(w.type().dtype))
                                                       : w.input(Conv::kWeights);
}

Result<Tensor> transposed_matrix(const Tensor& tensor) {
  Shape shape = tensor.shape();
  shape.insert(shape.begin(), 2 - shape.size(), 1);
  return apply_op(ops::Transpose{{1, 0}}, {tensor.reshaped(shape)});
}

// MatMul takes [inputs, outputs]. Other engines see quantized weights only if DequantizeLinear feeds it
// directly.
Result<Name> weights_for_matmul(OnnxWriter& w) {
  const ValueId weights = w.node().inputs[Conv::kWeights];
  if (const Tensor* plain = w.graph().constant(weights))
    return w.constant(EW_TRY(transposed_matrix(plain->converted(w.type().dtype))));
  std::vector<Tensor> parts;
  const Node* producer = w.graph().producer(weights);
  const StoredWeights* stored = producer ? producer->op.as<StoredWeights>() : nullptr;
  if (stored || (producer && producer->op.is<ops::Dequantize>())) {
    for (const ValueId input : producer->inputs) {
      if (const Tensor* part = w.graph().constant(input)) parts.push_back(EW_TRY(transposed_matrix(*part)));
    }
  }
  if (parts.size() < 3) return w.add("Transpose", {w.input(Conv::kWeights)});
  const StoredWeights form = stored ? *stored : StoredWeights{};
  return w.add_qdq("DequantizeLinear", w.constant(parts[0], form.packing), 2, parts[1], parts[2],
                   form.packing, form.block, 0);
}

}  // namespace

NodeAttributes window_attributes(const ops::Window& window) {
  const ops::WindowAxis &rows = window.rows, &columns = window.columns;
  NodeAttributes attributes = {
      {"kernel_shape", Shape{rows.size, columns.size}},
      {"strides", Shape{rows.stride, columns.stride}},
      {"pads", Shape{rows.pad_before, columns.pad_before, rows.pad_after, columns.pad_after}}};
  if (rows.dilation > 1 || columns.dilation > 1)
    attributes.emplace_back("dilations", Shape{rows.dilation, columns.dilation});
  return attributes;
}

Written write(OnnxWriter& w, const Conv& op) {
  assert(op.geometry.layout == ops::Layout::kChannelsFirst && w.node().inputs.size() == Conv::kResidual);
  Name y;
  if (w.type(Conv::kWeights).rank() == 4) {
    NodeAttributes attributes = window_attributes(op.geometry.window);
    attributes.emplace_back("group", op.geometry.groups);
    y = w.add("Conv", {w.input(), layer_weights(w), w.input(Conv::kBias)}, attributes);
  } else if (w.type().rank() == 2) {
    y = w.add("Gemm", {w.input(), layer_weights(w), w.input(Conv::kBias)}, {{"transB", int64_t{1}}});
  } else {
    const Name weights = EW_TRY(weights_for_matmul(w));
    y = w.add("Add", {w.add("MatMul", {w.input(), weights}), w.input(Conv::kBias)});
  }
  return w.clamp(y, op.clamp);
}

Written write(OnnxWriter& w, const ops::MatMul& /*op*/) { return w.add("MatMul", {w.input(0), w.input(1)}); }

Written write(OnnxWriter& w, const ops::Pool& op) {
  const ops::Window& window = op.geometry.window;
  NodeAttributes attributes = window_attributes(window);
  attributes.emplace_back("ceil_mode", int64_t{op.geometry.overhang});
  // Before opset 22, the letter of the standard counts a last window that starts in the padding.
  for (const size_t axis : {2, 3}) {
    const ops::WindowAxis& slide = axis == 2 ? window.rows : window.columns;
    const int64_t travel = w.type().shape[axis] + slide.pad_before + slide.pad_after - slide.reach();
    if (op.geometry.overhang && divide_up(travel, slide.stride) + 1 != w.result().shape[axis])
      w.need_opset(22);
  }
  if (op.kind == ops::PoolKind::kMax) return w.add("MaxPool", {w.input()}, attributes);
  if (window.rows.dilation > 1 || window.columns.dilation > 1) w.need_opset(19);
  attributes.emplace_back("count_include_pad", int64_t{op.geometry.count_padding});
  return w.add("AveragePool", {w.input()}, attributes);
}

}  // namespace edgewise::formats
