#include "engine/runtime/conv/outliers.h"

#include <algorithm>
#include <cmath>

#include "engine/kernels/winograd_limits.h"

namespace edgewise::runtime {
namespace {

// The last of a window's three columns that holds a magnitude of `threshold` or more, or -1.
int64_t last_column_reaching(const StagedRows& s, const float* window, float threshold) {
  for (int64_t x = 2; x >= 0; --x) {
    for (int64_t y = 0; y < 3; ++y) {
      const float* pixel = window + y * s.row_stride + x * s.channels;
      if (std::any_of(pixel, pixel + s.channels, [&](float value) { return std::abs(value) >= threshold; }))
        return x;
    }
  }
  return -1;
}

}  // namespace

bool has_outliers(const StagedRows& s) {
  if (s.max_abs <= kernels::kWinogradSpread) return false;
  if (!(s.max_abs <= kernels::kMaxWinogradInput)) return true;
  for (int64_t y = 0; y < s.rows; ++y) {
    // A large value also clears the next windows, for as long as they contain its column.
    for (int64_t x = 0; x < s.columns;) {
      const int64_t found = last_column_reaching(s, s.input + y * s.row_stride + x * s.channels,
                                                 s.max_abs / kernels::kWinogradSpread);
      if (found < 0) return true;
      x += found + 1;
    }
  }
  return false;
}

}  // namespace edgewise::runtime
