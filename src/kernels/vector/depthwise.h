#pragma once

#include <algorithm>

#include "kernels/vector/overlap.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// Neighbouring outputs are computed together, so that each loaded input serves several. Seven sums, seven
// weights and an input still fit in 16 registers.
template <int kTaps, int kStride>
struct DepthwiseTile {
  static constexpr int kPixels = 7, kColumns = (kPixels - 1) * kStride + kTaps;
  static constexpr uint32_t kAllColumns = (1u << kColumns) - 1;

  // Bit i of `inside` says that the tile's column i is in the input.
  static HWY_INLINE void add_row(const float* input, int64_t at, int64_t pitch, const float* weights,
                                 int64_t weight_pitch, uint32_t inside, Floats (&sums)[kPixels]) {
    Floats w[kTaps];
    EW_UNROLL for (int tap = 0; tap < kTaps; ++tap) w[tap] = hn::LoadU(kFloats, weights + tap * weight_pitch);
    EW_UNROLL for (int column = 0; column < kColumns; ++column, at += pitch) {
      asm("" : "+r"(at));  // or the compiler keeps an offset for every column, and spills them
      if (HWY_UNLIKELY(!(inside >> column & 1))) continue;
      const Floats x = hn::LoadU(kFloats, input + at);
      EW_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = column - pixel * kStride;
        if (tap >= 0 && tap < kTaps) sums[pixel] = hn::MulAdd(x, w[tap], sums[pixel]);
      }
    }
  }

  template <bool kClamps>
  static HWY_INLINE void run(const DepthwiseRow& d, int64_t x, uint32_t inside, int64_t pixels) {
    const Bounds bounds(d.clamp);
    const int64_t left = (x * kStride - d.pad_before) * d.input_pitch;
    for_each_overlapping(d.channels, [&](int64_t c) EW_INLINE_LAMBDA {
      Floats sums[kPixels];
      EW_UNROLL for (Floats& sum : sums) sum = hn::LoadU(kFloats, d.bias + c);
      const float* weights = d.weights + c;
      for (int64_t r = 0; r < d.tap_rows; ++r, weights += kTaps * d.weight_pitch)
        add_row(d.rows[r], left + c, d.input_pitch, weights, d.weight_pitch, inside, sums);
      int64_t at = x * d.output_pitch + c;
      EW_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel, at += d.output_pitch) {
        if (pixel >= pixels) break;
        hn::StoreU(kClamps ? bounds.keeping_nan(sums[pixel]) : sums[pixel], kFloats, d.output + at);
      }
    });
  }

  template <bool kClamps>
  static HWY_NOINLINE void row(const DepthwiseRow& arguments) {
    const DepthwiseRow d = arguments;  // a copy that stores to the output cannot alias
    for (int64_t x = 0; x < d.output_width; x += kPixels) {
      const auto columns_before = [&](int64_t position) {
        return (1u << std::clamp<int64_t>(position + d.pad_before - x * kStride, 0, kColumns)) - 1;
      };
      const uint32_t inside = columns_before(d.input_width) & ~columns_before(0);
      // Padding seldom reaches past half a window. Said so, the columns between need no test.
      constexpr uint32_t kMiddle = kAllColumns >> (kTaps - 1) << (kTaps / 2);
      if ((inside & kMiddle) == kMiddle && x + kPixels <= d.output_width) {
        run<kClamps>(d, x, inside | kMiddle, kPixels);
      } else {
        run_edge(d, x, inside);
      }
    }
  }

  static HWY_NOINLINE void run_edge(const DepthwiseRow& d, int64_t x, uint32_t inside) {
    run<true>(DepthwiseRow(d), x, inside, d.output_width - x);
  }

  static void any_row(const DepthwiseRow& d) { d.clamp.is_open() ? row<false>(d) : row<true>(d); }
};

// Any window, for one pixel. Several vectors of channels keep several sums under way.
template <int kVectors, class Access>
HWY_INLINE void depthwise_pixel(const DepthwiseRow& d, int64_t x, int64_t c, Access access) {
  Floats sums[kVectors];
  EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = access.load(kFloats, d.bias + c + v * kLanes);
  for (int64_t r = 0; r < d.tap_rows; ++r) {
    for (int64_t tap = 0; tap < d.tap_columns; ++tap) {
      const int64_t column = x * d.stride - d.pad_before + tap * d.dilation;
      if (column < 0 || column >= d.input_width) continue;
      const float* input = d.rows[r] + column * d.input_pitch + c;
      const float* weights = d.weights + (r * d.tap_columns + tap) * d.weight_pitch + c;
      EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = hn::MulAdd(
          access.load(kFloats, input + v * kLanes), access.load(kFloats, weights + v * kLanes), sums[v]);
    }
  }
  const Bounds bounds(d.clamp);
  EW_UNROLL for (int v = 0; v < kVectors; ++v)
      access.store(bounds.keeping_nan(sums[v]), kFloats, d.output + x * d.output_pitch + c + v * kLanes);
}

inline void depthwise_any(const DepthwiseRow& d) {
  for (int64_t x = 0; x < d.output_width; ++x) {
    int64_t c = 0;
    for (; c + 8 * kLanes <= d.channels; c += 8 * kLanes) depthwise_pixel<8>(d, x, c, Whole{});
    for (; c + 4 * kLanes <= d.channels; c += 4 * kLanes) depthwise_pixel<4>(d, x, c, Whole{});
    for_each_vector(d.channels - c, [&](int64_t rest, auto access)
                                        EW_INLINE_LAMBDA { depthwise_pixel<1>(d, x, c + rest, access); });
  }
}

inline void depthwise(const DepthwiseRow& d) {
  if (d.dilation == 1 && d.stride <= 2 && d.channels >= kLanes) {
    const bool is_dense = d.stride == 1;
    if (d.tap_columns == 3)
      return is_dense ? DepthwiseTile<3, 1>::any_row(d) : DepthwiseTile<3, 2>::any_row(d);
    // Beside this many taps, a clamp is too cheap to be worth a second copy of the code.
    if (d.tap_columns == 5)
      return is_dense ? DepthwiseTile<5, 1>::row<true>(d) : DepthwiseTile<5, 2>::row<true>(d);
    if (d.tap_columns == 7 && is_dense) return DepthwiseTile<7, 1>::row<true>(d);
  }
  depthwise_any(d);
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
