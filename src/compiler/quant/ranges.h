// Range calibration: from an activation's histogram to its scale and zero point.
#pragma once

#include "compiler/quant/calibration/statistics.h"
#include "compiler/quant/scheme.h"

namespace edgewise {

// A product of two scales must still be a normal float.
inline constexpr float kSmallestScale = 1e-18f;

struct QuantParams {
  QuantType type;
  float scale;
  int32_t zero_point;
  DType dtype;
  Range covered;
};

struct ActivationFormat {
  QuantType type;
  bool is_asymmetric;
  QuantTarget::Signedness signedness;

  QuantParams params_for(const Range& range) const;
};

struct RangeChoice {
  CalibrationMethod rule;
  double percentile;
  double clipping_weight = 1;  // of clipping error in the MSE, relative to rounding error
  // Whether the range may pass the observed one, where the MSE on new data would then be less.
  bool extrapolates = false;
};

// The total squared error of quantizing the values in these bins.
double squared_error(const std::vector<Histogram::Bin>& bins, const QuantParams& params,
                     double clipping_weight);

// The histogram must be finite.
Range choose_range(const Histogram& histogram, const RangeChoice& choice, const ActivationFormat& format);

}  // namespace edgewise
