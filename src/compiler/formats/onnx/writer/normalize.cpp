#include "compiler/formats/onnx/tensors.h"
#include "compiler/formats/onnx/writer/writer.h"

namespace edgewise::formats {
namespace {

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

Written write(OnnxWriter& w, const Normalize& op) {
  assert(op.layout == ops::Layout::kChannelsFirst);
  return w.clamp(normalized(w, op), op.clamp);
}

}  // namespace edgewise::formats
