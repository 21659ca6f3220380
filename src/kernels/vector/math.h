// Transcendental functions on vectors. NaN gives NaN, and infinities give the limits.
#pragma once

#include <hwy/highway.h>
// This comment keeps highway.h first.
#include <hwy/contrib/math/math-inl.h>

#include <numbers>

#include "kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

HWY_INLINE Floats splat(float x) { return hn::Set(kFloats, x); }

// The polynomial with these coefficients, the constant one first.
template <class... Rest>
HWY_INLINE Floats polynomial(Floats x, float first, Rest... rest) {
  if constexpr (sizeof...(rest) == 0) {
    return splat(first);
  } else {
    return hn::MulAdd(polynomial(x, rest...), x, splat(first));
  }
}

// Results too small to be normal numbers are zero: subnormals would slow every later step a hundredfold.
HWY_INLINE Floats exponential(Floats x) {
  const Floats y = hn::Exp(kFloats, Bounds({-87.0f, 89.0f}).lowering_nan(x));
  return hn::IfThenElse(x == x, hn::IfThenZeroElse(x < splat(-87.0f), y), x);
}

HWY_INLINE Floats sigmoid(Floats x) { return splat(1) / (splat(1) + exponential(hn::Neg(x))); }

HWY_INLINE Floats hyperbolic_tangent(Floats x) {
  return hn::IfThenElse(x == x, hn::Tanh(kFloats, Bounds({-10.0f, 10.0f}).lowering_nan(x)), x);
}

// 1 - erf(x) for x >= 0, within 2e-7: Abramowitz and Stegun, formula 7.1.26.
HWY_INLINE Floats error_complement(Floats x) {
  const Floats t = splat(1) / hn::MulAdd(x, splat(0.3275911f), splat(1));
  return t * polynomial(t, 0.254829592f, -0.284496736f, 1.421413741f, -1.453152027f, 1.061405429f) *
         exponential(hn::Neg(x * x));
}

HWY_INLINE Floats error_function(Floats x) {
  // Near zero the complement cancels, so the Taylor series takes over.
  const Floats series = polynomial(x * x, 1.0f, -1.0f / 3, 1.0f / 10, -1.0f / 42, 1.0f / 216, -1.0f / 1320);
  return hn::IfThenElse(hn::Abs(x) < splat(0.5f), x * series * splat(2 * std::numbers::inv_sqrtpi_v<float>),
                        hn::CopySign(splat(1) - error_complement(hn::Abs(x)), x));
}

HWY_INLINE Floats gelu(Floats x) {
  const Floats tail = splat(0.5f) * error_complement(hn::Abs(x) * splat(1 / std::numbers::sqrt2_v<float>));
  return x * hn::IfThenElse(x < splat(0), tail, splat(1) - tail);
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
