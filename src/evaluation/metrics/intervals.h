// 95% confidence intervals. Accuracies are fractions of 1.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "host/fields.h"

namespace edgewise {

// JSON has null for a bound that is infinite.
struct Interval {
  double low = 0, high = 0;

  void fields(RecordVisitor& visit);
};

// A value and its confidence interval.
struct Estimate {
  double value = 0, low = 0, high = 0;

  // For a difference: whether the samples show its sign, or show that there is none.
  bool is_resolved() const { return low > 0 || high < 0 || is_exactly_zero(); }
  bool is_exactly_zero() const { return low == 0 && high == 0; }

  void fields(RecordVisitor& visit);
};

// A variant's metric minus the baseline's.
struct Change : Estimate {
  void fields(RecordVisitor& visit);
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

// About how many samples with the same rates would raise the lower bound of paired_difference() to `bound`.
// Empty where no number would.
std::optional<int64_t> samples_to_reach(const PairedCounts& counts, double bound);
// The same for an estimate from `samples`, whose interval narrows with their square root.
std::optional<int64_t> samples_to_reach(const Estimate& estimate, int64_t samples, double bound);

// The median, with the sign test's interval, which assumes no distribution and ignores outliers. The sign
// test needs six values, so fewer get Student's interval, and a single value has no bounds. `values` is not
// empty.
Estimate median_of(std::vector<double> values);

// For a metric that is not a simple proportion, such as mAP. The samples are split into groups, in the same
// way for every run on a dataset of that size, and the metric is computed again without each group.
struct JackknifeGroups {
  explicit JackknifeGroups(int64_t samples);

  int count;
  std::vector<uint8_t> of_sample;
};

// The jackknife interval, from the values without each group. It is clipped to [min, max], and is that whole
// range where the metric rests on one group.
Estimate jackknife(double value, std::span<const double> values, double min, double max);

}  // namespace edgewise
