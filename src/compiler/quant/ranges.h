// From an activation's histogram to the grid that it is rounded to.
#pragma once

#include "compiler/quant/calibration/statistics.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// A product of two scales must still be a normal float.
inline constexpr float kSmallestScale = 1e-18f;

struct ActivationGrid {
  Numbers numbers;
  float scale;
  int32_t zero_point;
  DType dtype;
  Range covered;
};

struct GridFormat {
  Numbers numbers;
  bool has_offsets;
  QuantTarget::Levels levels;

  ActivationGrid covering(const Range& range) const;
};

struct RangeChoice {
  RangeRule rule;
  double percentile;
  double clipping_weight = 1;  // of a squared error from clipping, beside one from rounding
};

// The histogram is finite.
Range choose_range(const Histogram& histogram, const RangeChoice& choice, const GridFormat& format);

}  // namespace edgewise
