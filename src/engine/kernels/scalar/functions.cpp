#include "engine/kernels/scalar/functions.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace edgewise::kernels::scalar {
namespace {

using ops::BinaryKind;
using ops::UnaryKind;

template <class T>
bool is_negative(T x) {
  if constexpr (std::is_signed_v<T>) return x < 0;
  return false;
}

// Arithmetic goes through uint64_t, where overflow wraps.
template <class T>
T apply_to_integer(UnaryKind kind, T x) {
  const auto negated = static_cast<T>(0 - static_cast<uint64_t>(x));
  switch (kind) {
    case UnaryKind::kAbs: return is_negative(x) ? negated : x;
    case UnaryKind::kNeg: return negated;
    case UnaryKind::kSign: return is_negative(x) ? -1 : x != 0;
    case UnaryKind::kNot: return x == 0;
    default: return ~x;
  }
}

template <class T>
T integer_power(T base, T exponent) {
  if (is_negative(exponent) && base != 1 && base != T(-1)) return 0;
  uint64_t result = 1;
  for (uint64_t square = base, bits = exponent; bits != 0; bits >>= 1, square *= square) {
    if (bits & 1) result *= square;
  }
  return result;
}

// A remainder with the dividend's sign, moved to the divisor's.
template <class T>
T floored(T remainder, T divisor) {
  return remainder != 0 && is_negative(remainder) != is_negative(divisor) ? remainder + divisor : remainder;
}

template <class T>
T apply_to_integers(BinaryKind kind, T a, T b) {
  const uint64_t x = a, y = b;
  const bool traps = b == 0 || (is_negative(b) && b == T(-1));  // INT_MIN / -1 overflows
  switch (kind) {
    case BinaryKind::kAdd: return x + y;
    case BinaryKind::kSub: return x - y;
    case BinaryKind::kMul: return x * y;
    case BinaryKind::kDiv: return traps ? static_cast<T>(x * y) : a / b;
    case BinaryKind::kMax: return std::max(a, b);
    case BinaryKind::kMin: return std::min(a, b);
    case BinaryKind::kPow: return integer_power(a, b);
    case BinaryKind::kMod: return traps ? 0 : floored<T>(a % b, b);
    case BinaryKind::kFmod: return traps ? 0 : a % b;
    case BinaryKind::kPRelu: return is_negative(a) ? x * y : x;
    case BinaryKind::kAnd: return x & y;
    case BinaryKind::kOr: return x | y;
    case BinaryKind::kXor: return x ^ y;
    case BinaryKind::kShiftLeft: return y < 64 ? x << y : 0;
    case BinaryKind::kShiftRight: return y < 64 ? a >> y : -T(is_negative(a));
    case BinaryKind::kEqual: return a == b;
    case BinaryKind::kLess: return a < b;
    default: return a <= b;
  }
}

double apply_to_reals(BinaryKind kind, double a, double b) {
  switch (kind) {
    case BinaryKind::kAdd: return a + b;
    case BinaryKind::kSub: return a - b;
    case BinaryKind::kMul: return a * b;
    case BinaryKind::kDiv: return a / b;
    case BinaryKind::kMax: return a > b || std::isnan(a) ? a : b;
    case BinaryKind::kMin: return a < b || std::isnan(a) ? a : b;
    case BinaryKind::kPow: return b == 2 ? a * a : std::pow(a, b);
    case BinaryKind::kMod: return floored(std::fmod(a, b), b);
    case BinaryKind::kFmod: return std::fmod(a, b);
    case BinaryKind::kPRelu: return a < 0 ? a * b : a;
    case BinaryKind::kEqual: return a == b;
    case BinaryKind::kLess: return a < b;
    default: return a <= b;
  }
}

}  // namespace

double apply(const ops::Unary& op, double x) {
  constexpr ops::Clamp kUnit{0, 1};
  constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  switch (op.kind) {
    case UnaryKind::kAbs: return std::abs(x);
    case UnaryKind::kNeg: return -x;
    case UnaryKind::kSign: return x > 0 ? 1 : x < 0 ? -1 : x;
    case UnaryKind::kIsNan: return std::isnan(x);
    case UnaryKind::kAcos: return std::acos(x);
    case UnaryKind::kAcosh: return std::acosh(x);
    case UnaryKind::kAsin: return std::asin(x);
    case UnaryKind::kAsinh: return std::asinh(x);
    case UnaryKind::kAtan: return std::atan(x);
    case UnaryKind::kAtanh: return std::atanh(x);
    case UnaryKind::kCeil: return std::ceil(x);
    case UnaryKind::kClamp: return ops::Clamp{op.alpha, op.beta}(x);
    case UnaryKind::kCos: return std::cos(x);
    case UnaryKind::kCosh: return std::cosh(x);
    case UnaryKind::kElu: return x < 0 ? op.alpha * std::expm1(x) : x;
    case UnaryKind::kErf: return std::erf(x);
    case UnaryKind::kExp: return std::exp(x);
    case UnaryKind::kFloor: return std::floor(x);
    case UnaryKind::kGelu: return x == -HUGE_VAL ? 0 : x / 2 * std::erfc(-x / std::numbers::sqrt2);
    case UnaryKind::kGeluTanh: return x / 2 * (1 + std::tanh(kRootOfTwoOverPi * (x + 0.044715 * x * x * x)));
    case UnaryKind::kHardSigmoid: return kUnit(op.alpha * x + op.beta);
    case UnaryKind::kHardSwish: return x * kUnit(x / 6 + 0.5);
    case UnaryKind::kLeakyRelu: return x < 0 ? op.alpha * x : x;
    case UnaryKind::kLog: return std::log(x);
    case UnaryKind::kReciprocal: return 1 / x;
    case UnaryKind::kRound: return std::nearbyint(x);
    case UnaryKind::kSigmoid: return 1 / (1 + std::exp(-x));
    case UnaryKind::kSilu: return x / (1 + std::exp(-x));
    case UnaryKind::kSin: return std::sin(x);
    case UnaryKind::kSinh: return std::sinh(x);
    case UnaryKind::kSoftplus: return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x)));
    case UnaryKind::kSqrt: return std::sqrt(x);
    case UnaryKind::kTan: return std::tan(x);
    default: return std::tanh(x);
  }
}

int64_t apply(const ops::Unary& op, int64_t x) { return apply_to_integer(op.kind, x); }
uint64_t apply(const ops::Unary& op, uint64_t x) { return apply_to_integer(op.kind, x); }

double apply(const ops::Binary& op, double a, double b) { return op.clamp(apply_to_reals(op.kind, a, b)); }
int64_t apply(const ops::Binary& op, int64_t a, int64_t b) { return apply_to_integers(op.kind, a, b); }
uint64_t apply(const ops::Binary& op, uint64_t a, uint64_t b) { return apply_to_integers(op.kind, a, b); }

}  // namespace edgewise::kernels::scalar
