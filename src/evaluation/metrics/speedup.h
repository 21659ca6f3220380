// Latencies and their ratios, with 95% intervals. The runs of a round share the machine's state, so a round's
// median counts as one observation.
#pragma once

#include <span>

#include "evaluation/metrics/intervals.h"

namespace edgewise {

// A smaller ratio than this is a tie, however narrow its interval. Such a gap would not survive a change of
// build or of room temperature.
inline constexpr double kTieRatio = 1.03;

// The interval of the rounds' medians, scaled to lie around the `median` of all their runs.
Estimate latency_interval(double median, std::span<const double> rounds);

// The baseline's latency over the variant's. Their rounds were interleaved, and pair by index, so drift
// cancels.
Estimate paired_speedup(std::span<const double> baseline, std::span<const double> variant);

// The ratio of two positive estimates that were measured apart.
Estimate independent_ratio(const Estimate& numerator, const Estimate& denominator);

inline bool is_faster(const Estimate& speedup) { return speedup.low > 1 && speedup.value > kTieRatio; }
inline bool is_slower(const Estimate& speedup) { return speedup.high < 1 && speedup.value < 1 / kTieRatio; }
// Whether the whole interval lies on one side of a tie, or within it, so that more rounds would change
// nothing.
inline bool is_settled(const Estimate& speedup) {
  return speedup.low > kTieRatio || speedup.high < 1 / kTieRatio ||
         (speedup.low >= 1 / kTieRatio && speedup.high <= kTieRatio);
}

}  // namespace edgewise
