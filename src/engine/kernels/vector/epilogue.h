// The activation functions of ops::Epilogue, bit for bit as scalar/epilogue.cpp defines them.
#pragma once

#include "engine/kernels/epilogue.h"
#include "engine/kernels/vector/math.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// a * b + c, rounded once. Highway's MulAdd rounds twice on ARMv7.
HWY_INLINE Floats fused(Floats a, Floats b, Floats c) {
#if HWY_ARCH_ARM_V7
  return Floats(vfmaq_f32(c.raw, a.raw, b.raw));
#else
  return hn::MulAdd(a, b, c);
#endif
}

template <size_t N>
HWY_INLINE Floats horner(const std::array<float, N>& coefficients, Floats x) {
  Floats sum = splat(coefficients[N - 1]);
  EW_UNROLL for (size_t i = 2; i <= N; ++i) sum = fused(sum, x, splat(coefficients[N - i]));
  return sum;
}

// exp(sign * x) + addend
template <size_t N>
HWY_INLINE Floats exp_plus(const std::array<float, N>& exp2, float sign, Floats x, float addend) {
#if HWY_ARCH_X86 && HWY_TARGET <= HWY_AVX3
  x = Floats{_mm512_range_ps(x.raw, splat(epilogue::kLargestArgument).raw, 0b0010)};  // the lesser magnitude
#else
  x = Bounds({-epilogue::kLargestArgument, epilogue::kLargestArgument}).keeping_nan(x);
#endif
  const Floats shift = splat(epilogue::kExponentShift), slope = splat(sign * epilogue::kLog2E);
  const Floats shifted = fused(x, slope, shift), fraction = fused(x, slope, shift - shifted);
  return fused(hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(kInts, shifted))), horner(exp2, fraction),
               splat(addend));
}

template <ops::UnaryKind kKind>
HWY_INLINE Floats activate(Floats x, Floats alpha, Floats beta) {
  using enum ops::UnaryKind;
  using epilogue::kCubicExp2, epilogue::kQuinticExp2;
  const Bounds unit({0, 1});
  if constexpr (kKind == kGelu) {
    const Floats distance = hn::Min(hn::Abs(x), splat(epilogue::kGeluReach));
    Floats tail = horner(epilogue::kGeluTail, distance);
    EW_UNROLL for (int squarings = 0; squarings < 3; ++squarings) tail = tail * tail;
    return fused(hn::Neg(distance), tail, max_keeping_nan(splat(0), x));
  }
  if (kKind == kElu) return hn::IfThenElse(x < splat(0), alpha * exp_plus(kQuinticExp2, 1, x, -1), x);
  if (kKind == kGeluTanh) return x / exp_plus(kCubicExp2, -1, x * horner(epilogue::kGeluTanhSlope, x * x), 1);
  if (kKind == kHardSigmoid) return unit.keeping_nan(fused(x, alpha, beta));
  if (kKind == kHardSwish) return x * unit.keeping_nan(fused(x, splat(1.0f / 6), splat(0.5f)));
  if (kKind == kLeakyRelu) return hn::IfThenElse(x < splat(0), x * alpha, x);
  if (kKind == kSigmoid) return splat(1) / exp_plus(kQuinticExp2, -1, x, 1);
  if (kKind == kSilu) return x / exp_plus(kCubicExp2, -1, x, 1);
  if (kKind == kTanh) return splat(2) / exp_plus(kQuinticExp2, -1, x + x, 1) - splat(1);
  return min_keeping_nan(beta, max_keeping_nan(alpha, x));
}

// For the rarer activations, a call for each vector spares a copy of the whole epilogue.
HWY_NOINLINE inline Floats activate_any(ops::UnaryKind kind, Floats x, Floats alpha, Floats beta) {
  using enum ops::UnaryKind;
  switch (kind) {
    case kElu: return activate<kElu>(x, alpha, beta);
    case kGelu: return activate<kGelu>(x, alpha, beta);
    case kGeluTanh: return activate<kGeluTanh>(x, alpha, beta);
    case kHardSigmoid: return activate<kHardSigmoid>(x, alpha, beta);
    case kHardSwish: return activate<kHardSwish>(x, alpha, beta);
    case kLeakyRelu: return activate<kLeakyRelu>(x, alpha, beta);
    case kSigmoid: return activate<kSigmoid>(x, alpha, beta);
    case kSilu: return activate<kSilu>(x, alpha, beta);
    case kTanh: return activate<kTanh>(x, alpha, beta);
    default: return activate<kClamp>(x, alpha, beta);
  }
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
