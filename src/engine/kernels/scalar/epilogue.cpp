// The definition of an epilogue's activation functions. Each operation is correctly rounded in IEEE 754, so
// every CPU can reproduce the bits.
#include "engine/kernels/epilogue.h"

#include <bit>
#include <cmath>

#include "engine/kernels/scalar/functions.h"

namespace edgewise::kernels::scalar {
namespace {

template <size_t N>
float horner(const std::array<float, N>& coefficients, float x) {
  float sum = coefficients[N - 1];
  for (size_t i = N - 1; i-- > 0;) sum = std::fma(sum, x, coefficients[i]);
  return sum;
}

// exp(sign * x) + addend
template <size_t N>
float exp_plus(const std::array<float, N>& exp2, float sign, float x, float addend) {
  using namespace epilogue;
  x = ops::Clamp{-kLargestArgument, kLargestArgument}(x);
  const float shifted = std::fma(x, sign * kLog2E, kExponentShift);
  const float fraction = std::fma(x, sign * kLog2E, kExponentShift - shifted);
  return std::fma(std::bit_cast<float>(std::bit_cast<uint32_t>(shifted) << 23), horner(exp2, fraction),
                  addend);
}

float gelu(float x) {
  const float distance = std::fmin(std::abs(x), epilogue::kGeluReach);
  float tail = horner(epilogue::kGeluTail, distance);
  for (int squarings = 0; squarings < 3; ++squarings) tail *= tail;
  return std::fma(-distance, tail, x < 0 ? 0 : x);
}

}  // namespace

float activate(const ops::Unary& op, float x) {
  using namespace epilogue;
  using enum ops::UnaryKind;
  constexpr ops::Clamp kUnit{0, 1};
  switch (op.kind) {
    case kElu: return x < 0 ? op.alpha * exp_plus(kQuinticExp2, 1, x, -1) : x;
    case kGelu: return gelu(x);
    case kGeluTanh: return x / exp_plus(kCubicExp2, -1, x * horner(kGeluTanhSlope, x * x), 1);
    case kHardSigmoid: return kUnit(std::fma(x, op.alpha, op.beta));
    case kHardSwish: return x * kUnit(std::fma(x, 1.0f / 6, 0.5f));
    case kLeakyRelu: return x < 0 ? x * op.alpha : x;
    case kSigmoid: return 1 / exp_plus(kQuinticExp2, -1, x, 1);
    case kSilu: return x / exp_plus(kCubicExp2, -1, x, 1);
    case kTanh: return 2 / exp_plus(kQuinticExp2, -1, x + x, 1) - 1;
    default: return ops::Clamp{op.alpha, op.beta}(x);
  }
}

}  // namespace edgewise::kernels::scalar
