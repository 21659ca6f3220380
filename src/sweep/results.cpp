#include "sweep/results.h"

#include <algorithm>

namespace edgewise {

Verdict Verdict::of(const Estimate& change, double max_drop_points) {
  constexpr double kRounding = 1e-12;  // a drop of exactly the budget keeps it
  const double least = -max_drop_points / 100 - kRounding;
  return {change, change.value >= least, change.low < least && change.high >= least};
}

bool SweepResults::complete() const {
  return std::all_of(variants.begin(), variants.end(),
                     [](const VariantResult& variant) { return variant.failure || variant.is_measured(); });
}

const VariantResult* SweepResults::recommended() const { return best_of(variants); }

const VariantResult* best_of(std::span<const VariantResult> variants) {
  const auto cost = [](const VariantResult& variant) {
    return std::pair(!variant.speed, variant.speed ? variant.speed->latency.median
                                                   : static_cast<double>(variant.artifact_bytes));
  };
  const VariantResult* best = nullptr;
  for (const VariantResult& variant : variants) {
    if (!variant.is_measured() || !variant.verdict || !variant.verdict->within_budget) continue;
    if (!best || cost(variant) < cost(*best)) best = &variant;
  }
  return best;
}

}  // namespace edgewise
