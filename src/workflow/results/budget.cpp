#include "workflow/results/budget.h"

namespace edgewise {

Verdict Verdict::of(const MetricDefinition& metric, const Estimate& change, double max_drop) {
  constexpr double kRounding = 1e-12;  // a drop of exactly the budget keeps it
  const double min_gain = -max_drop / metric.display_scale() - kRounding;
  const Estimate gain = metric.gain(change);
  return {.change = {change},
          .within_budget = gain.value >= min_gain,
          .unconfirmed = gain.low < min_gain && gain.high >= min_gain};
}

std::optional<Verdict> Verdict::between(const Evaluation& baseline, const Evaluation& variant,
                                        double max_drop) {
  const Metric& metric = variant.primary();
  const Named<Change> changes = changes_between(baseline, variant);
  const Change* change = find_named(changes, metric.key);
  if (!change) return std::nullopt;
  Verdict verdict = of(metric, *change, max_drop);
  if (verdict.within_budget && verdict.unconfirmed)
    verdict.samples_needed =
        metric.samples_to_show(baseline.primary(), variant.samples, -max_drop / metric.display_scale());
  return verdict;
}

}  // namespace edgewise
