#pragma once

#include <cmath>

#include "base/tensor.h"

namespace edgewise {

// An fp16 scalar that never underflows to zero, since a tiny scalar is an epsilon that guards a Div or a Log.
inline Tensor nonzero_fp16(float value) {
  constexpr float kSmallest = 0x1p-24f;
  return Tensor::scalar(
      Half(value != 0 && std::abs(value) < kSmallest ? std::copysign(kSmallest, value) : value));
}

}  // namespace edgewise
