// The element-wise operators, under the names that plans have for them, and the integer arithmetic of
// ops/quantization.h on quantized values that are held as floats.

// Unlike clamp(), fmax() and fmin(), the next three propagate NaN.
INLINE Vector bounded(Vector x, float2 bounds) {
  x = x < bounds.x ? (Vector)bounds.x : x;
  return x > bounds.y ? (Vector)bounds.y : x;
}
INLINE Vector larger(Vector a, Vector b) { return (a > b || a != a) ? a : b; }
INLINE Vector smaller(Vector a, Vector b) { return (a < b || a != a) ? a : b; }

INLINE Vector from_mask(WIDE(int) mask) { return mask ? (Vector)1 : (Vector)0; }

// The normal distribution's CDF, within 1e-7 (Abramowitz and Stegun, 7.1.26). Drivers' own erf() is exact,
// and several times slower.
INLINE Vector normal_cdf(Vector x) {
  const Vector t = 1.0f / (1.0f + 0.2316419f * fabs(x));
  const Vector series =
      0.127414796f + t * (-0.142248368f + t * (0.7107068705f + t * (-0.7265760135f + t * 0.5307027145f)));
  const Vector tail = t * series * exp(-0.5f * x * x);
  return x < 0.0f ? tail : 1.0f - tail;
}

INLINE Vector logistic(Vector x) { return 1.0f / (1.0f + exp(-x)); }

// `p` is alpha and beta.
#define UNARY(name, value) \
  INLINE Vector unary_##name(Vector x, float2 p) { return value; }
UNARY(Abs, fabs(x))
UNARY(Acos, acos(x))
UNARY(Acosh, acosh(x))
UNARY(Asin, asin(x))
UNARY(Asinh, asinh(x))
UNARY(Atan, atan(x))
UNARY(Atanh, atanh(x))
UNARY(Ceil, ceil(x))
UNARY(Clamp, bounded(x, p))
UNARY(Cos, cos(x))
UNARY(Cosh, cosh(x))
UNARY(Elu, x < 0.0f ? p.x * expm1(x) : x)
UNARY(Erf, erf(x))
UNARY(Exp, exp(x))
UNARY(Floor, floor(x))
UNARY(Gelu, normal_cdf(x) * bounded(x, (float2)(-FLT_MAX, INFINITY)))
UNARY(GeluTanh, logistic(1.5957691216f * (x + 0.044715f * x * x * x)) * x)
UNARY(HardSigmoid, bounded((p.x * x + p.y), (float2)(0, 1)))
UNARY(HardSwish, bounded((x * (1.0f / 6) + 0.5f), (float2)(0, 1)) * x)
UNARY(IsNaN, from_mask(x != x))
UNARY(LeakyRelu, x < 0.0f ? p.x * x : x)
UNARY(Log, log(x))
UNARY(Neg, -x)
UNARY(Not, from_mask(x == 0.0f))
UNARY(Reciprocal, 1.0f / x)
UNARY(Round, rint(x))
UNARY(Sigmoid, logistic(x))
UNARY(Sign, x != x ? x : sign(x))
UNARY(Silu, x / (1.0f + exp(-x)))
UNARY(Sin, sin(x))
UNARY(Sinh, sinh(x))
UNARY(Softplus, larger(x, (Vector)0) + log1p(exp(-fabs(x))))
UNARY(Sqrt, sqrt(x))
UNARY(Tan, tan(x))
UNARY(Tanh, tanh(x))

// A remainder with the dividend's sign, moved to the divisor's.
INLINE Vector floored(Vector remainder, Vector divisor) {
  return (remainder != 0.0f && (remainder < 0.0f) != (divisor < 0.0f)) ? remainder + divisor : remainder;
}

#define BINARY(name, value) \
  INLINE Vector binary_##name(Vector a, Vector b) { return value; }
BINARY(Add, a + b)
BINARY(Div, a / b)
BINARY(Equal, from_mask(a == b))
BINARY(Fmod, fmod(a, b))
BINARY(Less, from_mask(a < b))
BINARY(LessOrEqual, from_mask(a <= b))
BINARY(Max, larger(a, b))
BINARY(Min, smaller(a, b))
BINARY(Mod, floored(fmod(a, b), b))
BINARY(Mul, (a * b))
BINARY(Pow, all(b == 2.0f) ? binary_Mul(a, a) : pow(a, b))
BINARY(PRelu, a < 0.0f ? a * b : a)
BINARY(Sub, a - b)

// `rounding` is the lowest and highest value relative to the zero point, and then the zero point. Adding a
// number whose last bit is worth 1 rounds ties to even. NaN gives the lowest value, which fmax() promises and
// clamp() does not.
INLINE Vector rounded(Vector quantized, float4 rounding) {
  return (fmin(fmax(quantized, rounding.x), rounding.y) + 0x1.8p23f) - (0x1.8p23f - rounding.z);
}

// The product is rounded before it is added, as on a CPU.
INLINE Vector scaled_and_shifted(Vector x, Vector scale, Vector shift) {
#pragma OPENCL FP_CONTRACT OFF
  return x * scale + shift;
}

// `k` is the zero point and scale of each operand, and a rounding.
INLINE Vector quantized_add(Vector a, Vector b, float8 k) {
  return rounded(scaled_and_shifted(a - k.s0, (Vector)k.s1, (b - k.s2) * k.s3), k.hi);
}

// `k` is the two zero points, the scale, an unused element, and a rounding.
INLINE Vector quantized_mul(Vector a, Vector b, float8 k) {
  return rounded((a - k.s0) * (b - k.s1) * k.s2, k.hi);
}

// DynamicQuantizeLinear's scale, for a range that is first widened to hold zero.
INLINE Vector dynamic_scale(Vector low, Vector high) {
  const Vector width = fmax(high, 0.0f) - fmin(low, 0.0f);
  return (width == 0.0f ? (Vector)1.0f : width) / 255.0f;
}
