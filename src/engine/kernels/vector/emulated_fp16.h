// A GEMM kernel that accumulates in fp16 on a CPU without fp16 arithmetic, by rounding after each product. It
// reproduces the results of the AArch64 fp16 kernels.
#pragma once

#include "engine/kernels/vector/elementwise.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

inline constexpr int kEmulatedRows = 8;  // enough sums at once to hide the latency of the conversions

HWY_INLINE Floats widen_half_bits(hn::Vec<HalfBitsTag> bits) {
  return hn::PromoteTo(kFloats, hn::BitCast(HalfTag(), bits));
}

template <int kRows>
HWY_INLINE void emulated_f16_tile(const GemmArguments<Half>& g, int64_t first_row) {
  Floats sums[kRows];
  const uint16_t* rows[kRows];
  EW_UNROLL for (int r = 0; r < kRows; ++r) {
    sums[r] = hn::Zero(kFloats);
    rows[r] = reinterpret_cast<const uint16_t*>(g.input) + g.row_offsets[first_row + r];
  }
  const auto* weights = reinterpret_cast<const uint16_t*>(g.weights);
  for (const Segment* segment = g.segments; segment != g.segments + g.segment_count; ++segment) {
    for (int64_t k = segment->offset; k < segment->offset + segment->length; ++k, weights += kLanes) {
      const Floats w = widen_half_bits(hn::LoadU(HalfBitsTag(), weights));
      EW_UNROLL for (int r = 0; r < kRows; ++r) {
        const Floats x = widen_half_bits(hn::Set(HalfBitsTag(), rows[r][k]));
        sums[r] = hn::PromoteTo(kFloats, hn::DemoteTo(HalfTag(), hn::MulAdd(x, w, sums[r])));
      }
    }
  }
  const PartialVector access{g.columns};
  EW_UNROLL for (int r = 0; r < kRows; ++r) {
    const int64_t row = first_row + r;
    Floats sum = sums[r] + hn::LoadU(kFloats, g.initial + row * g.initial_stride);
    if (g.residual) sum += access.load(kFloats, g.residual + row * g.residual_stride);
    access.store(Bounds(g.clamp).keeping_nan(sum), kFloats, g.output + row * g.output_stride);
  }
}

inline void emulated_gemm_f16(const GemmArguments<Half>& g) {
  int64_t row = 0;
  for (; row + kEmulatedRows <= g.rows; row += kEmulatedRows) emulated_f16_tile<kEmulatedRows>(g, row);
  for (; row < g.rows; ++row) emulated_f16_tile<1>(g, row);
}

inline constexpr GemmKernel<Half> kEmulatedGemmF16[] = {{kEmulatedRows, kLanes, 1, emulated_gemm_f16}};

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
