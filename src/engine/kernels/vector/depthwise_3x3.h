// The commonest quantized depthwise layer, in one pass: the window slides along the row in registers.
#pragma once

#include "engine/kernels/vector/byte_dot.h"
#include "engine/kernels/vector/requantization.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

#if !HWY_ARCH_ARM_V7

// kVectors vectors of channels, whose bytes fill at most one vector.
template <int kVectors>
struct SlidingWindow {
  static constexpr hn::FixedTag<uint8_t, kVectors * kLanes> kChannels{};
  using Quads = Ints[4];

  static HWY_INLINE Bytes load(const uint8_t* from) {
    constexpr hn::Half<ByteTag> kHalf;
    const auto bytes = hn::LoadU(kChannels, from);
    if constexpr (kVectors == 4) return bytes;
    if constexpr (kVectors == 2) return hn::ZeroExtendVector(kBytes, bytes);
    if constexpr (kVectors == 1) return hn::ZeroExtendVector(kBytes, hn::ZeroExtendVector(kHalf, bytes));
  }

  static HWY_INLINE void store(Bytes bytes, uint8_t* to) {
    constexpr hn::Half<ByteTag> kHalf;
    if constexpr (kVectors == 4) hn::StoreU(bytes, kChannels, to);
    if constexpr (kVectors == 2) hn::StoreU(hn::LowerHalf(kHalf, bytes), kChannels, to);
    if constexpr (kVectors == 1) hn::StoreU(hn::LowerHalf(kU8, hn::LowerHalf(kHalf, bytes)), kChannels, to);
  }

  // Calls write(sums) for each output pixel in turn.
  template <int kStride, class Write>
  static HWY_INLINE void slide(const Depthwise3x3& d, int64_t c, int64_t pixels, Write write) {
    const Zipper zipper;
    const Ints padding = hn::BitCast(kInts, Zipper::to_signed(hn::Set(kBytes, d.zero_point)));
    const uint8_t *top = d.rows[0] + c, *middle = d.rows[1] + c, *bottom = d.rows[2] + c;
    const int64_t pitch = d.input_pitch, width = d.input_width;
    int64_t column = -d.pad_before;
    const auto read_column = [&](Quads& quads) EW_INLINE_LAMBDA {
      if (HWY_LIKELY(static_cast<uint64_t>(column) < static_cast<uint64_t>(width))) {
        const int64_t at = column * pitch;
        const Bytes last = load(bottom + at);  // also stands in for the fourth row, whose weights are zero
        zipper.zip(load(top + at), load(middle + at), last, last, quads);
      } else {
        EW_UNROLL for (Ints& quad : quads) quad = padding;
      }
      ++column;
    };
    Ints weights[3][kVectors];
    EW_UNROLL for (int tap = 0; tap < 3; ++tap) {
      EW_UNROLL for (int v = 0; v < kVectors; ++v) weights[tap][v] =
          hn::LoadU(kInts, d.weights + tap * d.weight_pitch + c + v * kLanes);
    }
    const int32_t* initial = d.initial + c;
    Quads window[3];
    EW_UNROLL for (int tap = 0; tap < 3 - kStride; ++tap) read_column(window[tap]);
    for (; pixels > 0; --pixels) {
      Quads sums;
      EW_UNROLL for (int v = 0; v < kVectors; ++v) sums[v] = hn::LoadU(kInts, initial + v * kLanes);
      EW_UNROLL for (int tap = 0; tap < 3; ++tap) {
        if (tap >= 3 - kStride) read_column(window[tap]);
        EW_UNROLL for (int v = 0; v < kVectors; ++v) {
          ByteDot::accumulate(sums[v], window[tap][v], weights[tap][v]);
          if (tap >= kStride) window[tap - kStride][v] = window[tap][v];
        }
      }
      write(sums);
    }
  }

  template <int kStride>
  static HWY_NOINLINE void to_sums(const Depthwise3x3& d, const Requantization<int32_t>& r, int64_t c) {
    int32_t* to = d.sums + c;
    slide<kStride>(d, c, r.rows, [&, stride = r.sums_stride](const Quads& sums) EW_INLINE_LAMBDA {
      EW_UNROLL for (int v = 0; v < kVectors; ++v) hn::StoreU(sums[v], kInts, to + v * kLanes);
      to += stride;
    });
  }

  template <int kStride>
  static HWY_NOINLINE void to_u8(const Depthwise3x3& d, const Requantization<int32_t>& r, int64_t c) {
    const Requantizer<int32_t> requantizer{r};
    const Rounder round(r.rounding);
    uint8_t* to = r.output + c;
    slide<kStride>(d, c, r.rows, [&, stride = r.output_stride](const Quads& sums) EW_INLINE_LAMBDA {
      Floats reals[4];
      EW_UNROLL for (int v = 0; v < 4; ++v) reals[v] =
          v < kVectors ? requantizer.scaled(hn::ConvertTo(kFloats, sums[v]), c + v * kLanes, FullVector{})
                       : reals[v - kVectors];
      store(round(reals[0], reals[1], reals[2], reals[3]), to);
      to += stride;
    });
  }

  // Starts at channel `c`, or before it if too few are left. Returns the number of channels.
  static int64_t run(const Depthwise3x3& d, const Requantization<int32_t>& r, int64_t c) {
    c = std::min(c, r.columns - kVectors * kLanes);
    if (r.is_plain()) {
      d.stride == 1 ? to_u8<1>(d, r, c) : to_u8<2>(d, r, c);
    } else {
      d.stride == 1 ? to_sums<1>(d, r, c) : to_sums<2>(d, r, c);
    }
    return kVectors * kLanes;
  }
};

inline void depthwise_3x3(const Depthwise3x3& d, const Requantization<int32_t>& r) {
  for (int64_t c = 0; c < r.columns;) {
    const auto fills = [&](int vectors) {
      return r.columns >= vectors * kLanes && r.columns - c > vectors * kLanes / 2;
    };
    if (fills(4) || 4 * kLanes <= Depthwise3x3::kMinChannels) {
      c += SlidingWindow<4>::run(d, r, c);
    } else if (fills(2) || 2 * kLanes <= Depthwise3x3::kMinChannels) {
      c += SlidingWindow<2>::run(d, r, c);
    } else {
      c += SlidingWindow<1>::run(d, r, c);
    }
  }
  if (!r.is_plain()) Requantizer<int32_t>::run(r);
}

#endif

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
