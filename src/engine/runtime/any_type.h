// Generic code for every element type. Float32 and uint8 have faster paths of their own.
#pragma once

#include <algorithm>
#include <array>

#include "base/dtype.h"

namespace edgewise::runtime {

// Calls `f` with an unsigned zero as wide as `dtype`, for work that only moves elements.
template <class F>
decltype(auto) with_same_size(DType dtype, F&& f) {
  switch (size_of(dtype)) {
    // NOLINTBEGIN(bugprone-branch-clone): the types differ
    case 1: return f(uint8_t{});
    case 2: return f(uint16_t{});
    case 4: return f(uint32_t{});
    default:
      return f(uint64_t{});
      // NOLINTEND(bugprone-branch-clone)
  }
}

// Calls `f` with a zero of the widest type of `dtype`'s family, which holds all its values.
template <class F>
decltype(auto) with_wide_type(DType dtype, F&& f) {
  if (is_float(dtype)) return f(double{});
  if (dtype == DType::kUint64) return f(uint64_t{});
  return f(int64_t{});
}

// A few consecutive elements of a tensor, widened.
template <class Wide>
struct WideChunk {
  static constexpr int64_t kSize = 256;
  std::array<Wide, kSize> values;

  // With a `step` of 0, one element is repeated.
  void load(const std::byte* data, DType dtype, int64_t offset, int64_t count, int64_t step = 1) {
    convert(data + offset * size_of(dtype), dtype, values.data(), dtype_of<Wide>(), step ? count : 1);
    if (step == 0) std::fill_n(values.begin(), count, values[0]);
  }
  void store(std::byte* data, DType dtype, int64_t offset, int64_t count) const {
    convert(values.data(), dtype_of<Wide>(), data + offset * size_of(dtype), dtype, count);
  }
};

// Calls visit(done, count) for the chunks of `total` elements.
template <class Visitor>
void for_each_chunk(int64_t total, const Visitor& visit) {
  constexpr int64_t kSize = WideChunk<double>::kSize;
  for (int64_t done = 0; done < total; done += kSize) visit(done, std::min(kSize, total - done));
}

}  // namespace edgewise::runtime
