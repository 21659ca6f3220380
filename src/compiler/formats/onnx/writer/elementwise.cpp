#include <cmath>
#include <numbers>

#include "compiler/formats/onnx/tensors.h"
#include "compiler/formats/onnx/writer/writer.h"
#include "compiler/graph/passes.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

// Decomposed, as exporters do, since Gelu itself needs opset 20.
Name write_gelu(OnnxWriter& w, bool approximate) {
  const Name x = w.input();
  Name gate;
  if (approximate) {
    const Name cubic = w.add("Mul", {w.add("Mul", {w.add("Mul", {x, x}), x}), w.number(0.044715)});
    gate = w.add(
        "Tanh",
        {w.add("Mul", {w.add("Add", {x, cubic}), w.number(std::numbers::sqrt2 * std::numbers::inv_sqrtpi)})});
  } else {
    gate = w.add("Erf", {w.add("Div", {x, w.number(std::numbers::sqrt2)})});
  }
  return w.add("Mul", {w.add("Mul", {x, w.add("Add", {gate, w.number(1)})}), w.number(0.5)});
}

}  // namespace

Name OnnxWriter::clamp(const Name& x, const ops::Clamp& bounds) {
  if (bounds.is_open()) return x;
  if (bounds == ops::Clamp{.low = 0}) return add("Relu", {x});
  const auto bound = [&](float value) {
    return type().dtype == DType::kFloat16 ? constant(nonzero_fp16(value)) : number(value);
  };
  Names inputs = {x, bounds.low == ops::Clamp{}.low ? "" : bound(bounds.low)};
  if (bounds.high != ops::Clamp{}.high) inputs.push_back(bound(bounds.high));
  return add("Clip", inputs);
}

Written write(OnnxWriter& w, const ops::Unary& op) {
  NodeAttributes attributes;
  switch (op.kind) {
    case UnaryKind::kClamp: return w.clamp(w.input(), {op.alpha, op.beta});
    case UnaryKind::kGelu:
    case UnaryKind::kGeluTanh: return write_gelu(w, op.kind == UnaryKind::kGeluTanh);
    case UnaryKind::kSilu: return w.add("Mul", {w.input(), w.add("Sigmoid", {w.input()})});
    case UnaryKind::kElu:
    case UnaryKind::kLeakyRelu: attributes = {{"alpha", op.alpha}}; break;
    case UnaryKind::kHardSigmoid: attributes = {{"alpha", op.alpha}, {"beta", op.beta}}; break;
    case UnaryKind::kHardSwish: w.need_opset(14); break;
    case UnaryKind::kBitwiseNot: w.need_opset(18); break;
    default: break;
  }
  return w.add(name_of(op.kind), {w.input()}, attributes);
}

Written write(OnnxWriter& w, const ops::Binary& op) {
  std::string op_type(name_of(op.kind));
  NodeAttributes attributes;
  const DType dtype = w.type().dtype;
  if (op.kind <= BinaryKind::kDiv && is_integer(dtype) && size_of(dtype) < 4) w.need_opset(14);
  if (op.kind == BinaryKind::kFmod) {
    op_type = "Mod";
    attributes = {{"fmod", int64_t{1}}};
  } else if (op.kind == BinaryKind::kShiftLeft || op.kind == BinaryKind::kShiftRight) {
    op_type = "BitShift";
    attributes = {{"direction", std::string(op.kind == BinaryKind::kShiftLeft ? "LEFT" : "RIGHT")}};
  } else if (op.kind >= BinaryKind::kAnd && op.kind <= BinaryKind::kXor && dtype != DType::kBool) {
    op_type = "Bitwise" + op_type;
    w.need_opset(18);
  }
  return w.clamp(w.add(op_type, {w.input(0), w.input(1)}, attributes), op.clamp);
}

Written write(OnnxWriter& w, const ops::Select& /*op*/) {
  return w.add("Where", {w.input(0), w.input(1), w.input(2)});
}

Written write(OnnxWriter& w, const ops::Cast& op) {
  return w.add("Cast", {w.input()}, {{"to", int64_t{dtype_to_onnx(op.to)}}});
}

Written write(OnnxWriter& w, const ops::Softmax& op) {
  return w.add(op.logarithm ? "LogSoftmax" : "Softmax", {w.input()});
}

Written write(OnnxWriter& w, const ops::Reduce& op) {
  if (op.axes.empty()) return w.add("Identity", {w.input()});
  if (op.kind == ops::ReduceKind::kMean && op.axes == Axes{2, 3} && w.type().rank() == 4 &&
      is_float(w.type().dtype)) {
    return w.add("GlobalAveragePool", {w.input()});
  }
  if (w.type().dtype == DType::kBool) w.need_opset(20);
  const std::string op_type = fmt::format("Reduce{}", name_of(op.kind));
  if (op.kind == ops::ReduceKind::kSum || w.opset() >= 18)
    return w.add(op_type, {w.input(), w.list(op.axes)});
  return w.add(op_type, {w.input()}, {{"axes", op.axes}});
}

}  // namespace edgewise::formats
