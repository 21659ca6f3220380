#pragma once

#include "kernels/vector/depthwise.h"
#include "kernels/vector/elementwise.h"
#include "kernels/vector/normalize.h"
#include "kernels/vector/pool.h"
#include "kernels/vector/quantization.h"
#include "kernels/vector/winograd.h"

namespace edgewise::kernels::HWY_NAMESPACE {

// All but the matrix kernels.
constexpr Kernels vector_kernels() {
  return {
      .winograd = kWinograd,
      .depthwise = depthwise,
      .max_pool_f32 = max_pool_f32,
      .max_pool_u8 = max_pool_u8,
      .average_pool_f32 = average_pool_f32,
      .sum_pool_u8 = sum_pool_u8,
      .unary = unary,
      .binary = binary,
      .softmax = softmax,
      .normalize_lines = normalize_lines,
      .add_column_moments = add_column_moments,
      .scale_columns = scale_columns,
      .to_half = to_half,
      .from_half = from_half,
      .quantize = quantize,
      .dequantize = dequantize,
      .widen = widen,
      .add_u8 = add_u8,
      .requantize_i32 = requantize<int32_t>,
      .requantize_f32 = requantize<float>,
  };
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
