// 95% confidence intervals. All figures are fractions of 1.
#pragma once

#include <cstdint>

namespace edgewise {

struct Estimate {
  double value = 0, low = 0, high = 0;
};

// successes / samples, with Wilson's interval. No samples give 0, in [0, 1].
Estimate proportion(int64_t successes, int64_t samples);

// How a run differs from a baseline on the same samples.
struct PairedCounts {
  int64_t samples = 0;
  int64_t gained = 0;  // wrong in the baseline, right in the run
  int64_t lost = 0;    // right in the baseline, wrong in the run
};

// The run's accuracy minus the baseline's, with Tango's interval. No samples give 0, in [-1, 1].
Estimate paired_difference(const PairedCounts& counts);

}  // namespace edgewise
