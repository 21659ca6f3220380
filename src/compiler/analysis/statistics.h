#pragma once

#include <cmath>
#include <optional>
#include <vector>

#include "base/tensor.h"

namespace edgewise::analysis {

// Of the finite values, and NaN where there are none. The deviation is the population's.
struct Statistics {
  double min = NAN, max = NAN, mean = NAN, deviation = NAN;
  int64_t nans = 0, infinities = 0;
  std::vector<double> peaks;  // each channel's largest magnitude
};

// Where a layer's output channels lie in its weights. With groups, `axis` counts the channels of one group,
// and the groups share `group_axis` evenly.
struct Channels {
  int64_t axis = 0;
  int64_t groups = 1, group_axis = axis;
};

// One pass over a tensor. Without channels there are no peaks.
Statistics summarize(const Tensor& tensor, const std::optional<Channels>& channels);

}  // namespace edgewise::analysis
