#pragma once

#include <cmath>

#include "engine/kernels/vector/overlap.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// Lanes are channels, so each output meets its taps in the scalar kernel's order. A `Rule` has the tags In
// and Out, start(), add(result, tap) and finish(result). With kSumsRows, each row of taps has its own sum.
template <int kVectors, class Rule, class Run, class Access>
HWY_INLINE void pool_channels(const Run& p, const Rule& rule, int64_t pixel, int64_t c, Access access) {
  constexpr int64_t kStep = hn::MaxLanes(typename Rule::Out());
  hn::Vec<typename Rule::Out> results[kVectors], row_results[kVectors];
  EW_UNROLL for (int v = 0; v < kVectors; ++v) results[v] = row_results[v] = rule.start();
  for (int64_t row = 0; row < p.tap_rows; ++row) {
    const auto* taps = p.rows[row] + p.offset + pixel * p.pixel_stride + c;
    for (int64_t column = 0; column < p.tap_columns; ++column) {
      EW_UNROLL for (int v = 0; v < kVectors; ++v) {
        const auto tap = access.load(typename Rule::In(), taps + column * p.column_stride + v * kStep);
        row_results[v] = rule.add(row_results[v], tap);
      }
    }
    if constexpr (Rule::kSumsRows) {
      EW_UNROLL for (int v = 0; v < kVectors; ++v) results[v] += std::exchange(row_results[v], rule.start());
    }
  }
  EW_UNROLL for (int v = 0; v < kVectors; ++v) {
    access.store(rule.finish(Rule::kSumsRows ? results[v] : row_results[v]), typename Rule::Out(),
                 p.output + pixel * p.output_pitch + c + v * kStep);
  }
}

template <class Rule, class Run>
HWY_INLINE void pool(const Run p, const Rule rule) {
  constexpr int64_t kStep = hn::MaxLanes(typename Rule::Out());
  for (int64_t pixel = 0; pixel < p.pixels; ++pixel) {
    int64_t c = 0;
    for (; c + 4 * kStep <= p.channels; c += 4 * kStep) pool_channels<4>(p, rule, pixel, c, FullVector{});
    for (; c + 2 * kStep <= p.channels; c += 2 * kStep) pool_channels<2>(p, rule, pixel, c, FullVector{});
    for (; c < p.channels && p.channels >= kStep; c += kStep)
      pool_channels<1>(p, rule, pixel, std::min(c, p.channels - kStep), FullVector{});
    if (c < p.channels) pool_channels<1>(p, rule, pixel, c, PartialVector{p.channels});
  }
}

template <class Tag>
struct Largest {
  using In = Tag;
  using Out = Tag;
  static constexpr bool kSumsRows = false;
  hn::TFromD<Tag> lowest;

  HWY_INLINE hn::Vec<Tag> start() const { return hn::Set(Tag(), lowest); }
  HWY_INLINE hn::Vec<Tag> add(hn::Vec<Tag> result, hn::Vec<Tag> tap) const {
    if constexpr (std::is_same_v<Tag, FloatTag>) return maximum(tap, result);
    return hn::Max(result, tap);
  }
  HWY_INLINE hn::Vec<Tag> finish(hn::Vec<Tag> result) const { return result; }
};

struct Mean {
  using In = FloatTag;
  using Out = FloatTag;
  static constexpr bool kSumsRows = true;  // one long sum of equal terms would drift
  float factor;

  HWY_INLINE Floats start() const { return hn::Zero(kFloats); }
  HWY_INLINE Floats add(Floats sum, Floats tap) const { return sum + tap; }
  HWY_INLINE Floats finish(Floats sum) const { return sum * hn::Set(kFloats, factor); }
};

struct SumOfU8 {
  using In = U8Tag;
  using Out = IntTag;
  static constexpr bool kSumsRows = false;
  int32_t initial;

  HWY_INLINE Ints start() const { return hn::Set(kInts, initial); }
  HWY_INLINE Ints add(Ints sum, hn::Vec<U8Tag> tap) const { return sum + hn::PromoteTo(kInts, tap); }
  HWY_INLINE Ints finish(Ints sum) const { return sum; }
};

inline void max_pool_f32(const PoolRun<float, float>& run) { pool(run, Largest<FloatTag>{-INFINITY}); }

inline void max_pool_u8(const PoolRun<uint8_t, uint8_t>& run) {
  using Bytes = hn::ScalableTag<uint8_t>;
  if (run.channels >= hn::MaxLanes(Bytes())) return pool(run, Largest<Bytes>{0});
  pool(run, Largest<U8Tag>{0});
}

inline void average_pool_f32(const PoolRun<float, float>& run, float factor) { pool(run, Mean{factor}); }

inline void sum_pool_u8(const PoolRun<uint8_t, int32_t>& run, int32_t initial) {
  pool(run, SumOfU8{initial});
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
