#include "evaluation/metrics/speedup.h"

#include <algorithm>
#include <cassert>
#include <cmath>

namespace edgewise {
namespace {

// A coarse clock may read no time at all.
double log_of_time(double time) { return std::log(std::fmax(time, 1e-9)); }

}  // namespace

Estimate latency_interval(double median, std::span<const double> rounds) {
  std::vector<double> logs(rounds.size());
  std::ranges::transform(rounds, logs.begin(), log_of_time);
  const Estimate found = median_of(std::move(logs));
  return {median, median * std::exp(found.low - found.value), median * std::exp(found.high - found.value)};
}

Estimate paired_speedup(std::span<const double> baseline, std::span<const double> variant) {
  assert(baseline.size() == variant.size());
  std::vector<double> logs(variant.size());
  for (size_t i = 0; i < logs.size(); ++i) logs[i] = log_of_time(baseline[i]) - log_of_time(variant[i]);
  const Estimate found = median_of(std::move(logs));
  return {std::exp(found.value), std::exp(found.low), std::exp(found.high)};
}

// Relative errors add in quadrature.
Estimate independent_ratio(const Estimate& numerator, const Estimate& denominator) {
  const auto below = [](const Estimate& e) { return std::log(e.value / e.low); };
  const auto above = [](const Estimate& e) { return std::log(e.high / e.value); };
  const double ratio = numerator.value / denominator.value;
  return {ratio, ratio / std::exp(std::hypot(below(numerator), above(denominator))),
          ratio * std::exp(std::hypot(above(numerator), below(denominator)))};
}

}  // namespace edgewise
