#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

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
  const Operand floored =
      n.has(1) ? n.binary(BinaryKind::kMax, n.input(), n.reshape(n.input(1), {})) : n.input();
  return n.has(2) ? n.binary(BinaryKind::kMin, floored, n.reshape(n.input(2), {})) : floored;
}

Operand lower_hard_sigmoid(OnnxNode& n) {
  return n.unary(UnaryKind::kHardSigmoid, n.input(), n.real("alpha", 0.2f), n.real("beta", 0.5f));
}

Operand lower_leaky_relu(OnnxNode& n) {
  return n.unary(UnaryKind::kLeakyRelu, n.input(), n.real("alpha", 0.01f));
}

Operand lower_prelu(OnnxNode& n) {
  return n.reshape(n.binary(BinaryKind::kPRelu, n.input(0), n.input(1)), n.shape());
}

Operand lower_elu(OnnxNode& n) { return n.unary(UnaryKind::kElu, n.input(), n.real("alpha", 1)); }

Operand lower_selu(OnnxNode& n) {
  return n.scale(n.unary(UnaryKind::kElu, n.input(), n.real("alpha", 1.67326324f)),
                 n.real("gamma", 1.05070099f));
}

Operand lower_celu(OnnxNode& n) {
  const double alpha = n.real("alpha", 1);
  if (!(alpha > 0)) return unsupported("an alpha of {} is not supported", alpha);
  return n.scale(n.unary(UnaryKind::kElu, n.scale(n.input(), 1 / alpha), 1), alpha);
}

Operand lower_gelu(OnnxNode& n) {
  const std::string form = n.text("approximate", "none");
  if (form != "none" && form != "tanh") return invalid("there is no approximation '{}'", form);
  return n.unary(form == "tanh" ? UnaryKind::kGeluTanh : UnaryKind::kGelu, n.input());
}

Operand lower_mish(OnnxNode& n) {
  return n.multiply(n.input(), n.unary(UnaryKind::kTanh, n.unary(UnaryKind::kSoftplus, n.input())));
}

Operand lower_swish(OnnxNode& n) {
  return n.multiply(n.input(), n.unary(UnaryKind::kSigmoid, n.scale(n.input(), n.real("alpha", 1))));
}

Operand lower_softsign(OnnxNode& n) {
  const Operand magnitude = n.unary(UnaryKind::kAbs, n.input());
  return n.divide(n.input(), n.sum(magnitude, n.number(1, magnitude)));
}

Operand lower_thresholded_relu(OnnxNode& n) {
  const Operand passes = n.binary(BinaryKind::kLess, n.number(n.real("alpha", 1), n.input()), n.input());
  return choose(n, passes, n.input(), n.number(0, n.input()));
}

Operand lower_shrink(OnnxNode& n) {
  const Operand x = as_real(n, n.input());
  const Operand bias = n.number(n.real("bias", 0), x);
  const float bound = n.real("lambd", 0.5f);
  const Operand is_high = n.binary(BinaryKind::kLess, n.number(bound, x), x);
  const Operand is_low = n.binary(BinaryKind::kLess, x, n.number(-bound, x));
  const Operand upper = choose(n, is_high, n.subtract(x, bias), n.number(0, x));
  return n.cast(choose(n, is_low, n.sum(x, bias), upper), n.type().dtype);
}

constexpr OnnxOperator kActivations[] = {
    {"Celu", {1, 1}, lower_celu, "alpha must be positive"},
    {"Clip", {1, 3}, lower_clip},
    {"Elu", {1, 1}, lower_elu},
    {"Gelu", {1, 1}, lower_gelu},
    {"HardSigmoid", {1, 1}, lower_hard_sigmoid},
    {"LeakyRelu", {1, 1}, lower_leaky_relu},
    {"Mish", {1, 1}, lower_mish},
    {"PRelu", {2, 2}, lower_prelu},
    {"Relu", {1, 1}, lower_relu},
    {"Selu", {1, 1}, lower_selu},
    {"Shrink", {1, 1}, lower_shrink},
    {"Softsign", {1, 1}, lower_softsign},
    {"Swish", {1, 1}, lower_swish},
    {"ThresholdedRelu", {1, 1}, lower_thresholded_relu},
};

}  // namespace

OnnxOperators activation_operators() { return kActivations; }

}  // namespace edgewise::formats
