#include "compiler/formats/onnx/tensors.h"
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

void add_activations(const ops::Recurrent& op, NodeAttributes& attributes) {
  using ops::UnaryKind;
  const ops::Unary all[] = {op.gate, op.content, op.output};
  std::vector<std::string> names;
  std::vector<float> alphas, betas;
  for (int64_t i = 0; i < op.directions() * op.activations(); ++i) {
    const auto [kind, alpha, beta] = all[i % op.activations()];
    names.push_back(kind == UnaryKind::kClamp ? "Relu" : word_of(kind));
    if (kind == UnaryKind::kElu || kind == UnaryKind::kLeakyRelu || kind == UnaryKind::kHardSigmoid)
      alphas.push_back(alpha);
    if (kind == UnaryKind::kHardSigmoid) betas.push_back(beta);
  }
  attributes.emplace_back("activations", names);
  if (!alphas.empty()) attributes.emplace_back("activation_alpha", alphas);
  if (!betas.empty()) attributes.emplace_back("activation_beta", betas);
}

using ops::Normalize;

// Decomposed, as exporters do, since RMSNormalization needs opset 23. The squares need float32's range.
Name divided_by_rms(OnnxWriter& w, float epsilon) {
  const auto cast = [&](const Name& x, DType to) {
    return w.type().dtype == DType::kFloat32 ? x : w.add("Cast", {x}, {{"to", int64_t{dtype_to_onnx(to)}}});
  };
  const Name x = cast(w.input(), DType::kFloat32), squares = w.add("Mul", {x, x});
  const Axes last = {w.type().rank() - 1};
  const Name mean = w.opset() >= 18 ? w.add("ReduceMean", {squares, w.list(last)})
                                    : w.add("ReduceMean", {squares}, {{"axes", last}});
  const Name root = w.add("Sqrt", {w.add("Add", {mean, w.constant(Tensor::scalar(epsilon))})});
  return cast(w.add("Div", {x, root}), w.type().dtype);
}

// Each group as one channel of an InstanceNormalization, since GroupNormalization needs opset 21.
Name standardized_groups(OnnxWriter& w, const Normalize& op) {
  const auto filled = [&](float value) {
    return w.constant(Tensor::list(std::vector(op.groups, value)).converted(w.type().dtype));
  };
  const Name grouped = w.add("Reshape", {w.input(), w.list({0, op.groups, -1})});
  const Name y = w.add("InstanceNormalization", {grouped, filled(1), filled(0)}, {{"epsilon", op.epsilon}});
  Shape shape = w.type().shape;
  shape[0] = 0;
  return w.add("Reshape", {y, w.list(shape)});
}

Name normalized(OnnxWriter& w, const Normalize& op) {
  const TensorType& x = w.type();
  if (x.elements() == 0) return w.add("Identity", {w.input()});
  Name gamma = w.input(Normalize::kGains), bias = w.input(Normalize::kBias);
  if (op.groups == 0 && op.centred) {
    w.need_opset(17);
    return w.add("LayerNormalization", {w.input(), gamma, bias}, {{"epsilon", op.epsilon}});
  }
  if (op.groups == op.channels(x) && x.rank() > 2)
    return w.add("InstanceNormalization", {w.input(), gamma, bias}, {{"epsilon", op.epsilon}});
  if (op.groups > 0) {
    Shape along_channels(x.rank() - 1, 1);
    along_channels[0] = op.channels(x);
    gamma = w.add("Reshape", {gamma, w.list(along_channels)});
    bias = w.add("Reshape", {bias, w.list(along_channels)});
  }
  const Name y = op.groups > 0 ? standardized_groups(w, op) : divided_by_rms(w, op.epsilon);
  return w.add("Add", {w.add("Mul", {y, gamma}), bias});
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

Result<Names> write(OnnxWriter& w, const ops::Recurrent& op) {
  NodeAttributes attributes = {{"direction", word_of(op.direction)},
                               {"hidden_size", w.result().shape.back()}};
  add_activations(op, attributes);
  if (!op.clip.is_open()) attributes.emplace_back("clip", op.clip.high);
  if (op.linear_before_reset) attributes.emplace_back("linear_before_reset", int64_t{1});
  if (op.input_forget) attributes.emplace_back("input_forget", int64_t{1});
  Names inputs;
  for (size_t i = 0; i < w.node().inputs.size(); ++i)
    inputs.push_back(w.type(i).shape == Shape{0} ? "" : w.input(i));
  while (inputs.back().empty()) inputs.pop_back();
  return w.add(name_of(op.cell), inputs, attributes, w.node().outputs.size());
}

Written write(OnnxWriter& w, const Normalize& op) {
  assert(op.layout == ops::Layout::kChannelsFirst);
  return w.clamp(normalized(w, op), op.clamp);
}

}  // namespace edgewise::formats
