#pragma once

#include <cmath>

#include "base/tensor.h"

namespace edgewise {

// A float16 scalar that is zero only where `value` is. A lone tiny number is an epsilon, which keeps a
// division or a logarithm finite.
inline Tensor nonzero_half(float value) {
  constexpr float kSmallest = 0x1p-24f;
  return Tensor::scalar(
      Half(value != 0 && std::abs(value) < kSmallest ? std::copysign(kSmallest, value) : value));
}

}  // namespace edgewise
