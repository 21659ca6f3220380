// Arithmetic, comparisons, logic and casts.
#include <algorithm>
#include <cmath>

#include "compiler/formats/onnx/narrow_types.h"
#include "compiler/formats/onnx/operators.h"
#include "compiler/formats/onnx/operators/builders.h"

namespace edgewise::formats {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

// A UnaryKind is named after the ONNX operator that it implements.
Operand lower_unary(OnnxNode& n) {
  UnaryKind kind{};
  if (!parse_name(n.op_type(), kind)) return unsupported("{} is not a unary operator", n.op_type());
  return n.unary(kind, n.input());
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

Operand lower_cast(OnnxNode& n) {
  n.ignore({"saturate", "round_mode"});  // both apply only to float8
  return n.cast(n.input(), EW_TRY(n.dtype("to")));
}

Operand lower_where(OnnxNode& n) { return n.add(ops::Select{}, {n.input(0), n.input(1), n.input(2)}); }

Operand lower_cast_like(OnnxNode& n) {
  n.ignore({"saturate", "round_mode"});
  EW_TRY(n.narrow_values().refuse(n.graph(), n.input(1)));
  return n.cast(n.input(), n.type(1).dtype);
}

// a > b is b < a.
template <BinaryKind kKind>
Operand lower_mirrored(OnnxNode& n) {
  return n.binary(kKind, n.input(1), n.input(0));
}

Operand lower_mean(OnnxNode& n) {
  const Operand total = lower_variadic<BinaryKind::kAdd>(n);
  return n.divide(total, n.number(static_cast<double>(n.input_count()), total));
}

// The exponent has a type of its own, and the result has that of the base.
Operand lower_pow(OnnxNode& n) {
  const DType base = n.type(0).dtype, exponent = n.type(1).dtype;
  DType common = base;
  if (base != exponent && base == DType::kFloat16) common = DType::kFloat32;
  if (base != exponent && is_integer(base)) common = is_float(exponent) ? DType::kFloat64 : DType::kInt64;
  return n.cast(
      n.add(ops::Binary{BinaryKind::kPow}, {n.cast(n.input(0), common), n.cast(n.input(1), common)}), base);
}

Operand lower_mod(OnnxNode& n) {
  return n.binary(n.flag("fmod") ? BinaryKind::kFmod : BinaryKind::kMod, n.input(0), n.input(1));
}

Operand lower_bit_shift(OnnxNode& n) {
  const std::string direction = n.text("direction", "");
  if (direction != "LEFT" && direction != "RIGHT") return invalid("there is no direction '{}'", direction);
  return n.binary(direction == "LEFT" ? BinaryKind::kShiftLeft : BinaryKind::kShiftRight, n.input(0),
                  n.input(1));
}

Operand lower_is_inf(OnnxNode& n) {
  if (!is_float(n.type().dtype)) return invalid("the node takes floats, not {}", n.type().dtype);
  const bool negative = n.flag("detect_negative", true), positive = n.flag("detect_positive", true);
  if (!negative && !positive) return filled(n, 0, {DType::kBool, n.shape()});
  const Operand x = negative && positive ? n.unary(UnaryKind::kAbs, n.input()) : n.input();
  return n.binary(BinaryKind::kEqual, x, n.number(positive ? HUGE_VAL : -HUGE_VAL, x));
}

constexpr OnnxOperator kElementwise[] = {
    {"Add", {2, 2}, lower_binary<BinaryKind::kAdd>},
    {"And", {2, 2}, lower_binary<BinaryKind::kAnd>},
    {"BitShift", {2, 2}, lower_bit_shift},
    {"BitwiseAnd", {2, 2}, lower_binary<BinaryKind::kAnd>},
    {"BitwiseOr", {2, 2}, lower_binary<BinaryKind::kOr>},
    {"BitwiseXor", {2, 2}, lower_binary<BinaryKind::kXor>},
    {"Cast", {1, 1}, lower_cast},
    {"CastLike", {2, 2}, lower_cast_like},
    {"Div", {2, 2}, lower_binary<BinaryKind::kDiv>},
    {"Equal", {2, 2}, lower_binary<BinaryKind::kEqual>},
    {"Greater", {2, 2}, lower_mirrored<BinaryKind::kLess>},
    {"GreaterOrEqual", {2, 2}, lower_mirrored<BinaryKind::kLessOrEqual>},
    {"IsInf", {1, 1}, lower_is_inf},
    {"Less", {2, 2}, lower_binary<BinaryKind::kLess>},
    {"LessOrEqual", {2, 2}, lower_binary<BinaryKind::kLessOrEqual>},
    {"Max", {1, kManyInputs}, lower_variadic<BinaryKind::kMax>},
    {"Mean", {1, kManyInputs}, lower_mean},
    {"Min", {1, kManyInputs}, lower_variadic<BinaryKind::kMin>},
    {"Mod", {2, 2}, lower_mod},
    {"Mul", {2, 2}, lower_binary<BinaryKind::kMul>},
    {"Or", {2, 2}, lower_binary<BinaryKind::kOr>},
    {"Pow", {2, 2}, lower_pow},
    {"Sub", {2, 2}, lower_binary<BinaryKind::kSub>},
    {"Sum", {1, kManyInputs}, lower_variadic<BinaryKind::kAdd>},
    {"Where", {3, 3}, lower_where},
    {"Xor", {2, 2}, lower_binary<BinaryKind::kXor>},
};

}  // namespace

OnnxOperators elementwise_operators() {
  // These kinds take attributes or have no operator of their name. activations.cpp lowers onto them.
  constexpr std::string_view kActivationKinds[] = {"Clamp",       "Elu",       "Gelu", "GeluTanh",
                                                   "HardSigmoid", "LeakyRelu", "Silu"};
  static const std::vector<OnnxOperator> all = [&] {
    std::vector<OnnxOperator> rows(std::begin(kElementwise), std::end(kElementwise));
    for (const std::string_view name : names_of(UnaryKind{})) {
      if (std::ranges::count(kActivationKinds, name) == 0) rows.push_back({name, {1, 1}, lower_unary});
    }
    return rows;
  }();
  return all;
}

}  // namespace edgewise::formats
