#pragma once

#include <algorithm>

#include "kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// Neighbouring outputs that are computed together, so that each loaded input serves several. Seven sums,
// seven weights and an input still fit in 16 registers.
inline constexpr int kDepthwisePixels = 7;

// Adds one row of taps to the sums of a tile. Bit i of `inside` says that the tile's column i is in the
// input.
template <int kTaps, int kStride, class Access>
HWY_INLINE void add_tap_row(const float* input, int64_t start, const float* weights, int64_t channels,
                            uint32_t inside, Access access, Floats (&sums)[kDepthwisePixels]) {
  Floats w[kTaps];
  EW_UNROLL for (int tap = 0; tap < kTaps; ++tap) w[tap] = access.load(kFloats, weights + tap * channels);
  EW_UNROLL for (int column = 0; column < (kDepthwisePixels - 1) * kStride + kTaps;
                 ++column, start += channels) {
    if (HWY_UNLIKELY(!(inside >> column & 1))) continue;
    const Floats x = access.load(kFloats, input + start);
    EW_UNROLL for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
      const int tap = column - pixel * kStride;
      if (tap >= 0 && tap < kTaps) sums[pixel] = hn::MulAdd(x, w[tap], sums[pixel]);
    }
  }
}

template <int kTaps, int kStride>
HWY_NOINLINE void depthwise_tiled(const DepthwiseRow& row) {
  const DepthwiseRow d = row;  // a copy that stores to the output cannot alias
  const Bounds bounds(d.clamp);
  for (int64_t x = 0; x < d.output_width; x += kDepthwisePixels) {
    const int64_t left = x * kStride - d.pad_before;
    const auto columns_before = [&](int64_t position) {
      return (1u << std::clamp<int64_t>(position - left, 0, 31)) - 1;
    };
    const uint32_t inside = columns_before(d.input_width) & ~columns_before(0);
    for_each_vector(d.channels, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      Floats sums[kDepthwisePixels];
      EW_UNROLL for (Floats& sum : sums) sum = access.load(kFloats, d.bias + c);
      for (int64_t r = 0; r < d.tap_rows; ++r) {
        add_tap_row<kTaps, kStride>(d.input, r * d.row_stride + left * d.channels + c,
                                    d.weights + r * kTaps * d.channels + c, d.channels, inside, access, sums);
      }
      EW_UNROLL for (int pixel = 0; pixel < kDepthwisePixels; ++pixel) {
        if (x + pixel >= d.output_width) break;
        access.store(bounds.keeping_nan(sums[pixel]), kFloats, d.output + (x + pixel) * d.channels + c);
      }
    });
  }
}

inline void depthwise_any(const DepthwiseRow& d) {
  const Bounds bounds(d.clamp);
  for (int64_t x = 0; x < d.output_width; ++x) {
    for_each_vector(d.channels, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      Floats sum = access.load(kFloats, d.bias + c);
      for (int64_t r = 0; r < d.tap_rows; ++r) {
        for (int64_t tap = 0; tap < d.tap_columns; ++tap) {
          const int64_t column = x * d.stride - d.pad_before + tap * d.dilation;
          if (column < 0 || column >= d.input_width) continue;
          sum = hn::MulAdd(access.load(kFloats, d.input + r * d.row_stride + column * d.channels + c),
                           access.load(kFloats, d.weights + (r * d.tap_columns + tap) * d.channels + c), sum);
        }
      }
      access.store(bounds.keeping_nan(sum), kFloats, d.output + x * d.channels + c);
    });
  }
}

inline void depthwise(const DepthwiseRow& d) {
  if (d.dilation == 1 && d.stride <= 2) {
    if (d.tap_columns == 3) return d.stride == 1 ? depthwise_tiled<3, 1>(d) : depthwise_tiled<3, 2>(d);
    if (d.tap_columns == 5) return d.stride == 1 ? depthwise_tiled<5, 1>(d) : depthwise_tiled<5, 2>(d);
    if (d.tap_columns == 7 && d.stride == 1) return depthwise_tiled<7, 1>(d);
  }
  depthwise_any(d);
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
