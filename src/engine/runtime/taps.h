// What the steps that interpolate share.
#pragma once

#include <cmath>
#include <cstdint>
#include <span>

#include "engine/runtime/axis_taps.h"

namespace edgewise::runtime {

// The weight of an element at `distance` from the position that is read.
inline float linear_weight(float distance) { return std::fmax(1 - std::abs(distance), 0.0f); }

// The weight in Keys's cubic filter, whose slope at a distance of 1 is `a`.
inline float cubic_weight(float distance, float a) {
  const float x = std::abs(distance);
  if (x < 1) return ((a + 2) * x - (a + 3)) * x * x + 1;
  return x < 2 ? a * (x - 1) * (x - 2) * (x - 2) : 0;
}

// y[i] = the sum of weight * x[offset + i] over the taps, or `fill` where there are none.
inline void blend(const float* x, std::span<const Tap> taps, float fill, float* y, int64_t count) {
  size_t done = taps.size() >= 2 ? 2 : 0;
  if (done == 2) {
    const float *a = x + taps[0].offset, *b = x + taps[1].offset, u = taps[0].weight, v = taps[1].weight;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) y[i] = u * a[i] + v * b[i];
  } else {
    const float start = taps.empty() ? fill : 0;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) y[i] = start;
  }
  for (; done < taps.size(); ++done) {
    const float *a = x + taps[done].offset, u = taps[done].weight;
#pragma omp simd
    for (int64_t i = 0; i < count; ++i) y[i] += u * a[i];
  }
}

}  // namespace edgewise::runtime
