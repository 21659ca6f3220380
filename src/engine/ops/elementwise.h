#pragma once

#include "engine/ops/clamp.h"
#include "engine/ops/op.h"

namespace edgewise::ops {

// engine/kernels/scalar/functions.cpp defines each kind, and what alpha and beta mean to it.
enum class UnaryKind {
  kAbs,
  kNeg,
  kSign,
  kBitwiseNot,  // the four so far take integers too
  kNot,
  kIsNan,  // kNot and kIsNan give bool
  kAcos,
  kAcosh,
  kAsin,
  kAsinh,
  kAtan,
  kAtanh,
  kCeil,
  kClamp,
  kCos,
  kCosh,
  kElu,
  kErf,
  kExp,
  kFloor,
  kGelu,
  kGeluTanh,
  kHardSigmoid,
  kHardSwish,
  kLeakyRelu,
  kLog,
  kReciprocal,
  kRound,
  kSigmoid,
  kSilu,
  kSin,
  kSinh,
  kSoftplus,
  kSqrt,
  kTan,
  kTanh
};

inline std::span<const std::string_view> names_of(UnaryKind /*unused*/) {
  static constexpr std::string_view kNames[] = {
      "Abs",       "Neg",   "Sign",       "BitwiseNot", "Not",     "IsNaN",    "Acos",        "Acosh",
      "Asin",      "Asinh", "Atan",       "Atanh",      "Ceil",    "Clamp",    "Cos",         "Cosh",
      "Elu",       "Erf",   "Exp",        "Floor",      "Gelu",    "GeluTanh", "HardSigmoid", "HardSwish",
      "LeakyRelu", "Log",   "Reciprocal", "Round",      "Sigmoid", "Silu",     "Sin",         "Sinh",
      "Softplus",  "Sqrt",  "Tan",        "Tanh"};
  static_assert(std::size(kNames) == static_cast<size_t>(UnaryKind::kTanh) + 1);
  return kNames;
}

struct Unary {
  static constexpr std::string_view kName = "Unary";
  static constexpr Arity kInputs{1, 1};
  UnaryKind kind = UnaryKind::kAbs;
  float alpha = 0, beta = 0;

  static Unary clamping(const Clamp& clamp) { return {UnaryKind::kClamp, clamp.low, clamp.high}; }
  void fields(FieldVisitor& visit) {
    visit("kind", kind);
    visit("alpha", alpha);
    visit("beta", beta);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// kMod takes the divisor's sign and kFmod the dividend's. kPRelu is a < 0 ? a * b : a.
enum class BinaryKind {
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMax,
  kMin,
  kPow,
  kMod,
  kFmod,
  kPRelu,  // the kinds so far take numbers
  kAnd,
  kOr,
  kXor,
  kShiftLeft,
  kShiftRight,  // kAnd to here take the bits of integers and bool
  kEqual,
  kLess,
  kLessOrEqual  // the comparisons give bool
};

inline std::span<const std::string_view> names_of(BinaryKind /*unused*/) {
  static constexpr std::string_view kNames[] = {
      "Add",   "Sub", "Mul", "Div", "Max",       "Min",        "Pow",   "Mod",  "Fmod",
      "PRelu", "And", "Or",  "Xor", "ShiftLeft", "ShiftRight", "Equal", "Less", "LessOrEqual"};
  static_assert(std::size(kNames) == static_cast<size_t>(BinaryKind::kLessOrEqual) + 1);
  return kNames;
}

// Two inputs of one element type, broadcast. Integers wrap, and integer division by zero gives zero.
struct Binary {
  static constexpr std::string_view kName = "Binary";
  static constexpr Arity kInputs{2, 2};
  BinaryKind kind = BinaryKind::kAdd;
  Clamp clamp;  // for float results only

  void fields(FieldVisitor& visit) {
    visit("kind", kind);
    visit("clamp", clamp);
  }
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

// condition ? a : b, all broadcast.
struct Select {
  static constexpr std::string_view kName = "Select";
  static constexpr Arity kInputs{3, 3};
  void fields(FieldVisitor& /*visit*/) {}
  Result<TensorType> infer(const TensorTypes& inputs) const;
};

struct Cast {
  static constexpr std::string_view kName = "Cast";
  static constexpr Arity kInputs{1, 1};
  DType to = DType::kFloat32;

  void fields(FieldVisitor& visit) { visit("to", to); }
  Result<TensorType> infer(const TensorTypes& inputs) const { return TensorType{to, inputs[0].shape}; }
};

}  // namespace edgewise::ops
