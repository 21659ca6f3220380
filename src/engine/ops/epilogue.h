#pragma once

#include "engine/ops/elementwise.h"

namespace edgewise::ops {

// What a quantized convolution does between its accumulators and its output, with no rounding to 8 bits in
// between. In float32, for channel c:
//
//   x = fma(float(sum), scale[c], offset[c])
//   x = fma(float(residual - residual_zero), residual_scales[c], x)   here, or last if `residual_last`
//   x = activation(x)
//   x = x * multipliers[c]                                            after the residual either way
//
// The multipliers give each channel its own quantization scale. Every CPU computes the activation by the
// same operations, which kernels/epilogue.h defines, so the result is bit-exact.
struct Epilogue {
  std::vector<float> multipliers;      // empty if there is no epilogue
  std::vector<float> residual_scales;  // empty without a residual, which is uint8
  int64_t residual_zero = 0;
  bool residual_last = false;
  Unary activation = Unary::clamping({});

  static bool supports(UnaryKind activation);
  bool empty() const { return multipliers.empty(); }

  void fields(FieldVisitor& visit);
  Result<void> check(int64_t channels, bool has_residual) const;
};

}  // namespace edgewise::ops
