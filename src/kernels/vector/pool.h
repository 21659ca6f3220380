#pragma once

#include <cmath>

#include "kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// Lanes are channels, so each output meets its taps in the scalar kernel's order.
template <class InputTag, class OutputTag, class Run, class Combine>
HWY_INLINE void pool(const Run p, hn::Vec<OutputTag> initial, Combine combine) {
  for (int64_t pixel = 0; pixel < p.pixels; ++pixel) {
    for_each_vector<hn::MaxLanes(OutputTag())>(p.channels, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      auto result = initial;
      for (int64_t row = 0; row < p.tap_rows; ++row) {
        const auto* taps = p.input + pixel * p.pixel_stride + row * p.row_stride + c;
        for (int64_t column = 0; column < p.tap_columns; ++column) {
          result = combine(result, access.load(InputTag(), taps + column * p.column_stride));
        }
      }
      access.store(result, OutputTag(), p.output + pixel * p.channels + c);
    });
  }
}

inline constexpr auto kLarger = [](auto a, auto b) EW_INLINE_LAMBDA { return hn::Max(a, b); };

inline void max_pool_f32(const PoolRun<float, float>& run) {
  pool<FloatTag, FloatTag>(run, hn::Set(kFloats, -INFINITY), kLarger);
}

inline void max_pool_u8(const PoolRun<uint8_t, uint8_t>& run) {
  using Bytes = hn::ScalableTag<uint8_t>;
  pool<Bytes, Bytes>(run, hn::Zero(Bytes()), kLarger);
}

// Each row has a sum of its own: one long sum of equal terms would drift.
inline void average_pool_f32(const PoolRun<float, float>& p, float divisor) {
  for (int64_t pixel = 0; pixel < p.pixels; ++pixel) {
    for_each_vector(p.channels, [&](int64_t c, auto access) EW_INLINE_LAMBDA {
      Floats sum = hn::Zero(kFloats);
      for (int64_t row = 0; row < p.tap_rows; ++row) {
        const float* taps = p.input + pixel * p.pixel_stride + row * p.row_stride + c;
        Floats row_sum = hn::Zero(kFloats);
        for (int64_t column = 0; column < p.tap_columns; ++column)
          row_sum += access.load(kFloats, taps + column * p.column_stride);
        sum += row_sum;
      }
      access.store(sum / hn::Set(kFloats, divisor), kFloats, p.output + pixel * p.channels + c);
    });
  }
}

inline void sum_pool_u8(const PoolRun<uint8_t, int32_t>& run, int32_t initial) {
  pool<LevelTag, IntTag>(run, hn::Set(kInts, initial),
                         [](Ints sum, auto x) EW_INLINE_LAMBDA { return sum + hn::PromoteTo(kInts, x); });
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
