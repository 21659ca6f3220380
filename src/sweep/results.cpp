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
                     [](const VariantResult& variant) { return variant.failure || variant.speed; });
}

const VariantResult* SweepResults::recommended() const {
  const VariantResult* best = nullptr;
  for (const VariantResult& variant : variants) {
    if (!variant.speed || !variant.verdict || !variant.verdict->within_budget) continue;
    if (!best || variant.speed->latency.median < best->speed->latency.median) best = &variant;
  }
  return best;
}

}  // namespace edgewise
