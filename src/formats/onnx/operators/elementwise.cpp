#include "formats/onnx/operators.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

template <UnaryKind kKind>
Operand lower_unary(OnnxNode& n) {
  return n.unary(kKind, n.input());
}

template <BinaryKind kKind>
Operand lower_binary(OnnxNode& n) {
  return n.binary(kKind, n.input(0), n.input(1));
}

template <BinaryKind kKind>
Operand lower_variadic(OnnxNode& n) {
  const ValueIds inputs = EW_TRY(n.all_inputs());
  ValueId result = inputs[0];
  for (size_t i = 1; i < inputs.size(); ++i) result = EW_TRY(n.binary(kKind, result, inputs[i]));
  return result;
}

Operand lower_relu(OnnxNode& n) {
  if (!is_float(n.type().dtype)) return n.binary(BinaryKind::kMax, n.input(), n.number(0, n.input()));
  return n.add(ops::Unary::clamping({.low = 0}), {n.input()});
}

Operand lower_clip(OnnxNode& n) {
  constexpr ops::Clamp kOpen;
  ops::Clamp clamp{n.real("min", kOpen.low), n.real("max", kOpen.high)};
  const auto is_known = [&](size_t index) {
    return !n.has(index) || (n.graph().constant(n.input(index)) && n.type(index).elements() == 1);
  };
  if ((n.type().dtype == DType::kFloat32 || n.type().dtype == DType::kFloat16 || n.opset() < 11) &&
      is_known(1) && is_known(2)) {
    if (n.has(1)) clamp.low = EW_TRY(n.constant(1)).to_vector<float>()[0];
    if (n.has(2)) clamp.high = EW_TRY(n.constant(2)).to_vector<float>()[0];
    return n.add(ops::Unary::clamping(clamp), {n.input()});
  }
  const Operand raised =
      n.has(1) ? n.binary(BinaryKind::kMax, n.input(), n.reshape(n.input(1), {})) : n.input();
  return n.has(2) ? n.binary(BinaryKind::kMin, raised, n.reshape(n.input(2), {})) : raised;
}

Operand lower_cast(OnnxNode& n) {
  n.ignore({"saturate", "round_mode"});  // they concern 8-bit floats alone
  return n.cast(n.input(), EW_TRY(n.dtype("to")));
}

Operand lower_hard_sigmoid(OnnxNode& n) {
  return n.unary(UnaryKind::kHardSigmoid, n.input(), n.real("alpha", 0.2f), n.real("beta", 0.5f));
}

Operand lower_leaky_relu(OnnxNode& n) {
  return n.unary(UnaryKind::kLeakyRelu, n.input(), n.real("alpha", 0.01f));
}

Operand lower_where(OnnxNode& n) { return n.add(ops::Select{}, {n.input(0), n.input(1), n.input(2)}); }

constexpr OnnxOperator kElementwise[] = {
    {"Add", {2, 2}, lower_binary<BinaryKind::kAdd>},
    {"Cast", {1, 1}, lower_cast},
    {"Clip", {1, 3}, lower_clip},
    {"Div", {2, 2}, lower_binary<BinaryKind::kDiv>},
    {"Equal", {2, 2}, lower_binary<BinaryKind::kEqual>},
    {"Erf", {1, 1}, lower_unary<UnaryKind::kErf>},
    {"HardSigmoid", {1, 1}, lower_hard_sigmoid},
    {"HardSwish", {1, 1}, lower_unary<UnaryKind::kHardSwish>},
    {"LeakyRelu", {1, 1}, lower_leaky_relu},
    {"Max", {1, kManyInputs}, lower_variadic<BinaryKind::kMax>},
    {"Min", {1, kManyInputs}, lower_variadic<BinaryKind::kMin>},
    {"Mul", {2, 2}, lower_binary<BinaryKind::kMul>},
    {"Relu", {1, 1}, lower_relu},
    {"Sigmoid", {1, 1}, lower_unary<UnaryKind::kSigmoid>},
    {"Sqrt", {1, 1}, lower_unary<UnaryKind::kSqrt>},
    {"Sub", {2, 2}, lower_binary<BinaryKind::kSub>},
    {"Sum", {1, kManyInputs}, lower_variadic<BinaryKind::kAdd>},
    {"Tanh", {1, 1}, lower_unary<UnaryKind::kTanh>},
    {"Where", {3, 3}, lower_where},
};

}  // namespace

OnnxOperators elementwise_operators() { return kElementwise; }

}  // namespace edgewise::formats
