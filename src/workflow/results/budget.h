#pragma once

#include <optional>

#include "evaluation/metrics/intervals.h"
#include "evaluation/tasks/evaluation.h"

namespace edgewise {

// The accuracy that a variant may lose.
struct Budget {
  double max_drop_points = 1;
  std::optional<double> kept_share;  // of the float model's figure. It takes the place of the points

  double points_from(double float_figure) const {
    return kept_share ? 100 * float_figure * (1 - *kept_share) : max_drop_points;
  }
};

// What a variant may take on a device.
struct Limits {
  std::optional<double> latency_ms;  // the median
  std::optional<int64_t> memory_bytes, size_bytes;
};

// A variant's headline figure beside the float model's on this machine.
struct Verdict {
  Estimate change;             // a fraction of 1
  bool within_budget = false;  // by the measured change
  bool unconfirmed = false;    // the interval lies on both sides of the budget

  std::optional<int64_t> samples_needed;  // about how many would confirm one that is within the budget

  bool is_confirmed() const { return within_budget && !unconfirmed; }

  // Empty where the samples cannot define the figure.
  static std::optional<Verdict> between(const Evaluation& baseline, const Evaluation& variant,
                                        double max_drop_points) {
    const std::vector<Change> changes = changes_between(baseline, variant);
    if (changes.empty()) return std::nullopt;
    Verdict verdict = of(changes[0].estimate, max_drop_points);
    if (verdict.within_budget && verdict.unconfirmed)
      verdict.samples_needed =
          variant.headline().samples_to_show(baseline.headline(), variant.samples, -max_drop_points / 100);
    return verdict;
  }
  static Verdict of(const Estimate& change, double max_drop_points) {
    constexpr double kRounding = 1e-12;  // a drop of exactly the budget keeps it
    const double least = -max_drop_points / 100 - kRounding;
    return {change, change.value >= least, change.low < least && change.high >= least};
  }
};

}  // namespace edgewise
