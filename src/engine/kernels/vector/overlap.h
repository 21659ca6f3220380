#pragma once

#include <algorithm>

#include "engine/kernels/vector/lanes.h"

HWY_BEFORE_NAMESPACE();
namespace edgewise::kernels::HWY_NAMESPACE {

// Calls body(index) for full vectors that cover `count` elements, of which there are at least kStep. The last
// vector overlaps the one before it, so the output must not be an input. On many cores that is far faster
// than a masked store.
template <int64_t kStep = kLanes, class Body>
HWY_INLINE void for_each_overlapping(int64_t count, Body body) {
  const int64_t last = count - kStep;
  for (int64_t index = 0;; index = std::min(index + kStep, last)) {
    body(index);
    if (index == last) return;
  }
}

// As for_each_overlapping(), but for any count, and calls body(index, access).
template <int64_t kStep = kLanes, class Body>
HWY_INLINE void cover_with_vectors(int64_t count, Body body) {
  if (count < kStep) return body(0, PartialVector{count});
  int64_t index = 0;
  for (; index + kStep <= count; index += kStep) body(index, FullVector{});
  if (index < count) body(count - kStep, FullVector{});
}

}  // namespace edgewise::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
