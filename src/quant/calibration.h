#pragma once

#include "quant/recipes.h"

namespace edgewise {

// It always holds 0, which must be a level so that padding is exact.
struct Range {
  float low = 0, high = 0;

  void include(const Range& other) {
    low = std::min(low, other.low);
    high = std::max(high, other.high);
  }
};

// The extremes of each of `values` over the calibration data, in memory that does not depend on its size.
Result<std::vector<Range>> measure_ranges(const Graph& graph, const ValueIds& values,
                                          const RecipeOptions& options);

}  // namespace edgewise
