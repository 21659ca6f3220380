// Sensitivity analysis: finds the few parts of a model that cause most of its quantization noise.
#pragma once

#include <cmath>
#include <functional>

#include "base/error.h"

namespace edgewise {

struct SensitivityProblem {
  std::vector<double> costs;  // of raising each part's precision, as a share of the whole model
  // The noise with the marked parts raised.
  std::function<Result<double>(const std::vector<bool>& raised)> noise_without;
  // The noise of the parts from `first` to `end` alone.
  std::function<Result<double>(size_t first, size_t end)> noise_of;
};

// SQNRs are in dB. Parts are raised while the SQNR is below `good_sqnr`, for at most `max_cost` in all. Below
// `ruined_sqnr`, cost is no object.
struct SensitivityPolicy {
  double good_sqnr, ruined_sqnr, max_cost;
};

inline double noise_at(double sqnr) { return std::pow(10, -sqnr / 10); }

struct RaisedParts {
  std::vector<bool> is_raised;  // never all
  double noise;                 // of the model, once they are
};

// `noise` is the model's with none raised.
Result<RaisedParts> find_parts_to_raise(const SensitivityProblem& problem, const SensitivityPolicy& policy,
                                        double noise);

}  // namespace edgewise
