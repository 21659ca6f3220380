#pragma once

#include "evaluation/tasks/evaluation.h"

namespace edgewise {

// How much worse than the float model's a variant's primary metric may be.
struct AccuracyBudget {
  double max_drop = 1;                       // in the displayed unit: percentage points, dB...
  std::optional<double> min_relative_score;  // of the float model's value, in place of `max_drop`

  // The budget in the displayed unit. Where lower is better, --keep 99% allows a rise of 1%.
  double max_drop_from(const Metric& baseline) const {
    return min_relative_score
               ? baseline.display_scale() * std::abs(baseline.value) * (1 - *min_relative_score)
               : max_drop;
  }
};

// What a variant may take on a device.
struct ResourceBudget {
  std::optional<double> latency_ms;  // the median
  std::optional<int64_t> memory_bytes, size_bytes;

  void fields(RecordVisitor& visit) {
    visit("latency_ms", latency_ms);
    visit("memory_bytes", memory_bytes);
    visit("size_bytes", size_bytes);
  }
};

// Whether a variant's primary metric is within the budget, against the float model's on this machine.
struct AccuracyCheck {
  Change change;
  bool within_budget = false;             // by the measured change
  bool unconfirmed = false;               // the confidence interval crosses the budget
  std::optional<int64_t> samples_needed;  // about how many would confirm a change that is within the budget

  // `max_drop` is in the displayed unit.
  static AccuracyCheck of(const MetricDefinition& metric, const Estimate& change, double max_drop);
  // Empty where the samples cannot define the metric.
  static std::optional<AccuracyCheck> between(const Evaluation& baseline, const Evaluation& variant,
                                              double max_drop);

  bool is_confirmed() const { return within_budget && !unconfirmed; }

  void fields(RecordVisitor& visit) {
    visit("change", change);
    visit("within_budget", within_budget);
    visit("unconfirmed", unconfirmed);
    visit.cached(samples_needed);
  }
};

}  // namespace edgewise
