// 95% confidence intervals. Accuracies are fractions of 1.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

namespace edgewise {

struct Estimate {
  double value = 0, low = 0, high = 0;

  // These are for a difference. One is resolved where the samples show which way it goes, or that there is
  // none.
  bool is_exactly_zero() const { return low == 0 && high == 0; }
  bool is_resolved() const { return low > 0 || high < 0 || is_exactly_zero(); }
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

// About how many samples would raise that interval's lower end to `least`, if they were like these. Empty
// where no number would.
std::optional<int64_t> samples_to_reach(const PairedCounts& counts, double least);
// The same for an estimate from `samples`, whose interval narrows with their square root.
std::optional<int64_t> samples_to_reach(const Estimate& estimate, int64_t samples, double least);

// The median, with the sign test's interval, which assumes no distribution and ignores outliers. That needs
// six values, so fewer get Student's, and a lone one has no bounds. There must be one.
Estimate median_of(std::vector<double> values);

// For a figure that is no simple share. The samples are dealt into groups, in the same way for every run on a
// set of that size, and the figure is worked out again without each group.
struct JackknifeGroups {
  explicit JackknifeGroups(int64_t samples);

  int count;
  std::vector<uint8_t> of_sample;
};

// The interval that the spread of those values gives. It lies within [least, most], and is all of that where
// the figure rests on one group.
Estimate jackknife(double value, std::span<const double> values, double least, double most = 1);

}  // namespace edgewise
