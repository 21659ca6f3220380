#pragma once

#include <optional>
#include <vector>

#include "base/tensor.h"

namespace edgewise::analysis {

// Of the finite values, and NaN where there are none. The deviation is the population's.
struct Statistics {
  double min = 0, max = 0, mean = 0, deviation = 0;
  int64_t nans = 0, infinities = 0;
  std::vector<float> peaks;  // each channel's largest magnitude
};

// One pass over a float32 tensor. Without a channel axis there are no peaks.
Statistics summarize(const Tensor& tensor, std::optional<int64_t> channel_axis);

}  // namespace edgewise::analysis
