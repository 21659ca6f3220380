#pragma once

#include <algorithm>

#include "engine/kernels/vector/overlap.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// A `Dot` says what a Lane holds, and how to multiply and add it.
struct Fma {
  using Lane = float;
  static HWY_INLINE void accumulate(Floats& sum, Floats x, Floats w) { sum = hn::MulAdd(x, w, sum); }
};

HWY_INLINE Floats clamped(const Bounds& bounds, Floats sum) { return bounds.keeping_nan(sum); }
HWY_INLINE Ints clamped(const Bounds& /*bounds*/, Ints sum) { return sum; }

// Neighbouring outputs are computed together, so that each loaded input serves several. Seven sums, seven
// weights and an input still fit in 16 registers.
template <class Dot, int kTaps, int kStride>
struct DepthwiseTile {
  using Lane = typename Dot::Lane;
  using Row = DepthwiseRow<Lane>;
  using Vector = hn::Vec<hn::ScalableTag<Lane>>;
  static constexpr hn::ScalableTag<Lane> kTag{};
  static constexpr int kPixels = Row::kPixels, kColumns = (kPixels - 1) * kStride + kTaps;
  static constexpr uint32_t kAllColumns = (1u << kColumns) - 1;

  // Bit i of `inside` says that the tile's column i is in the input.
  static HWY_INLINE void add_row(const Lane* input, int64_t at, int64_t pitch, const Lane* weights,
                                 int64_t weight_pitch, uint32_t inside, Vector (&sums)[kPixels]) {
    Vector w[kTaps];
    EW_UNROLL for (int tap = 0; tap < kTaps; ++tap) w[tap] = hn::LoadU(kTag, weights + tap * weight_pitch);
    EW_UNROLL for (int column = 0; column < kColumns; ++column, at += pitch) {
      asm("" : "+r"(at));  // or the compiler keeps an offset for every column, and spills them
      if (HWY_UNLIKELY(!(inside >> column & 1))) continue;
      const Vector x = hn::LoadU(kTag, input + at);
      EW_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel) {
        const int tap = column - pixel * kStride;
        if (tap >= 0 && tap < kTaps) Dot::accumulate(sums[pixel], x, w[tap]);
      }
    }
  }

  template <bool kClamps>
  static HWY_INLINE void run(const Row& d, int64_t origin, int64_t x, uint32_t inside, int64_t pixels) {
    const Bounds bounds(d.clamp);
    const int64_t left = origin + (x * kStride - d.pad_before) * d.input_pitch;
    for_each_overlapping(d.channels, [&](int64_t c) EW_INLINE_LAMBDA {
      Vector sums[kPixels];
      EW_UNROLL for (Vector& sum : sums) sum = hn::LoadU(kTag, d.bias + c);
      const Lane* weights = d.weights + c;
      for (int64_t r = 0; r < d.tap_rows; ++r, weights += kTaps * d.weight_pitch)
        add_row(d.rows[r], left + c, d.input_pitch, weights, d.weight_pitch, inside, sums);
      int64_t at = x * d.output_pitch + c;
      EW_UNROLL for (int pixel = 0; pixel < kPixels; ++pixel, at += d.output_pitch) {
        if (pixel >= pixels) break;
        hn::StoreU(kClamps ? clamped(bounds, sums[pixel]) : sums[pixel], kTag, d.output + at);
      }
    });
  }

  // The input starts `origin` elements into its rows.
  template <bool kClamps>
  static HWY_NOINLINE void row(const Row& arguments, int64_t origin) {
    const Row d = arguments;  // a copy that stores to the output cannot alias
    for (int64_t x = 0; x < d.output_width; x += kPixels) {
      const auto columns_before = [&](int64_t position) {
        return (1u << std::clamp<int64_t>(position + d.pad_before - x * kStride, 0, kColumns)) - 1;
      };
      const uint32_t inside = columns_before(d.input_width) & ~columns_before(0);
      // Padding seldom reaches past half a window. If it does not, the middle columns need no test.
      constexpr uint32_t kMiddle = kAllColumns >> (kTaps - 1) << (kTaps / 2);
      if ((inside & kMiddle) == kMiddle && x + kPixels <= d.output_width) {
        run<kClamps>(d, origin, x, inside | kMiddle, kPixels);
      } else {
        run_edge(d, origin, x, inside);
      }
    }
  }

  static HWY_NOINLINE void run_edge(const Row& d, int64_t origin, int64_t x, uint32_t inside) {
    run<true>(Row(d), origin, x, inside, d.output_width - x);
  }

  static void any_row(const Row& d, int64_t origin) {
    if constexpr (std::is_floating_point_v<Lane>) {
      if (!d.clamp.is_open()) return row<true>(d, origin);
    }
    row<false>(d, origin);
  }
};

// Any window, for one pixel. Several vectors of channels keep several independent sums in flight.
template <class Dot, int kVectors, class Access, class Lane>
HWY_INLINE void depthwise_pixel(const DepthwiseRow<Lane>& d, int64_t x, int64_t c, Access access) {
  constexpr hn::ScalableTag<Lane> kTag;
  hn::Vec<hn::ScalableTag<Lane>> sums[kVectors];
  EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = access.load(kTag, d.bias + c + v * kLanes);
  for (int64_t r = 0; r < d.tap_rows; ++r) {
    for (int64_t tap = 0; tap < d.tap_columns; ++tap) {
      const int64_t column = x * d.stride - d.pad_before + tap * d.dilation;
      if (column < 0 || column >= d.input_width) continue;
      const Lane* input = d.rows[r] + column * d.input_pitch + c;
      const Lane* weights = d.weights + (r * d.tap_columns + tap) * d.weight_pitch + c;
      EW_UNROLL for (int v = 0; v < kVectors; ++v) Dot::accumulate(
          sums[v], access.load(kTag, input + v * kLanes), access.load(kTag, weights + v * kLanes));
    }
  }
  const Bounds bounds(d.clamp);
  EW_UNROLL for (int v = 0; v < kVectors; ++v)
      access.store(clamped(bounds, sums[v]), kTag, d.output + x * d.output_pitch + c + v * kLanes);
}

// Any window, for kPixels pixels whose windows lie inside the input. They share each weight.
template <class Dot, class Lane>
HWY_INLINE void depthwise_inner_pixels(const DepthwiseRow<Lane>& d, int64_t x) {
  constexpr hn::ScalableTag<Lane> kTag;
  constexpr int kPixels = DepthwiseRow<Lane>::kPixels;
  const Bounds bounds(d.clamp);
  const int64_t left = (x * d.stride - d.pad_before) * d.input_pitch, pixel_stride = d.stride * d.input_pitch;
  for_each_overlapping(d.channels, [&](int64_t c) EW_INLINE_LAMBDA {
    hn::Vec<hn::ScalableTag<Lane>> sums[kPixels];
    EW_UNROLL for (auto& sum : sums) sum = hn::LoadU(kTag, d.bias + c);
    for (int64_t r = 0; r < d.tap_rows; ++r) {
      for (int64_t tap = 0; tap < d.tap_columns; ++tap) {
        const Lane* input = d.rows[r] + left + tap * d.dilation * d.input_pitch + c;
        const auto w = hn::LoadU(kTag, d.weights + (r * d.tap_columns + tap) * d.weight_pitch + c);
        EW_UNROLL for (int i = 0; i < kPixels; ++i)
            Dot::accumulate(sums[i], hn::LoadU(kTag, input + i * pixel_stride), w);
      }
    }
    EW_UNROLL for (int i = 0; i < kPixels; ++i)
        hn::StoreU(clamped(bounds, sums[i]), kTag, d.output + (x + i) * d.output_pitch + c);
  });
}

template <class Dot, class Lane = typename Dot::Lane>
void depthwise_any(const DepthwiseRow<Lane>& d) {
  constexpr int kPixels = DepthwiseRow<Lane>::kPixels;
  const int64_t reach = (kPixels - 1) * d.stride + (d.tap_columns - 1) * d.dilation + 1;
  for (int64_t x = 0; x < d.output_width; ++x) {
    const int64_t left = x * d.stride - d.pad_before;
    if (d.channels >= kLanes && left >= 0 && left + reach <= d.input_width && x + kPixels <= d.output_width) {
      depthwise_inner_pixels<Dot>(d, x);
      x += kPixels - 1;
      continue;
    }
    int64_t c = 0;
    for (; c + 8 * kLanes <= d.channels; c += 8 * kLanes) depthwise_pixel<Dot, 8>(d, x, c, FullVector{});
    for (; c + 4 * kLanes <= d.channels; c += 4 * kLanes) depthwise_pixel<Dot, 4>(d, x, c, FullVector{});
    for_each_vector(d.channels - c, [&](int64_t rest, auto access) EW_INLINE_LAMBDA {
      depthwise_pixel<Dot, 1>(d, x, c + rest, access);
    });
  }
}

// Null for a window that has no tile.
template <class Dot, class Lane = typename Dot::Lane>
auto depthwise_tile_for(const DepthwiseRow<Lane>& d) -> void (*)(const DepthwiseRow<Lane>&, int64_t) {
  const bool is_dense = d.stride == 1;
  if (d.channels < kLanes || !(is_dense || (d.stride == 2 && d.dilation == 1))) return nullptr;
  if (d.tap_columns == 3)
    return is_dense ? DepthwiseTile<Dot, 3, 1>::any_row : DepthwiseTile<Dot, 3, 2>::any_row;
  // Beside this many taps, a clamp is too cheap to be worth a second copy of the code.
  if (d.tap_columns == 5)
    return is_dense ? DepthwiseTile<Dot, 5, 1>::template row<true>
                    : DepthwiseTile<Dot, 5, 2>::template row<true>;
  return d.tap_columns == 7 && is_dense ? DepthwiseTile<Dot, 7, 1>::template row<true> : nullptr;
}

template <class Dot, class Lane = typename Dot::Lane>
void depthwise(const DepthwiseRow<Lane>& d) {
  const auto tile = depthwise_tile_for<Dot>(d);
  if (tile && d.dilation == 1) return tile(d, 0);
  if (!tile || d.output_width < 4 * d.dilation) return depthwise_any<Dot>(d);
  // Outputs that lie `dilation` apart are an undilated convolution of inputs that lie as far apart.
  for (int64_t phase = 0; phase < d.dilation; ++phase) {
    const auto columns_from_phase = [&](int64_t count) {
      return (count + d.dilation - 1 - phase) / d.dilation;
    };
    DepthwiseRow<Lane> part = d;
    part.pad_before = columns_from_phase(d.pad_before);
    const int64_t first = phase - d.pad_before + part.pad_before * d.dilation;
    part.input_width = (d.input_width - first + d.dilation - 1) / d.dilation;
    part.input_pitch *= d.dilation;
    part.output += phase * d.output_pitch;
    part.output_width = columns_from_phase(d.output_width);
    part.output_pitch *= d.dilation;
    tile(part, first * d.input_pitch);
  }
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
