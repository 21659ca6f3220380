#include "evaluation/metrics/metric.h"

#include <algorithm>

namespace edgewise {
namespace {

PairedCounts pair_up(std::span<const Metric::Outcome> outcomes, std::span<const Metric::Outcome> baseline) {
  PairedCounts counts;
  for (size_t i = 0; i < outcomes.size(); ++i) {
    if (outcomes[i] == Metric::Outcome::kSkipped || baseline[i] == Metric::Outcome::kSkipped) continue;
    ++counts.samples;
    counts.gained += outcomes[i] > baseline[i];
    counts.lost += outcomes[i] < baseline[i];
  }
  return counts;
}

Estimate share_of(const std::vector<Metric::Outcome>& outcomes) {
  return proportion(std::ranges::count(outcomes, Metric::Outcome::kHit),
                    std::ssize(outcomes) - std::ranges::count(outcomes, Metric::Outcome::kSkipped));
}

}  // namespace

Metric Metric::share_of_hits(std::string_view key, std::vector<Outcome> outcomes) {
  return {std::string(key), share_of(outcomes).value, std::move(outcomes)};
}

std::optional<Estimate> Metric::estimate() const {
  if (!outcomes.empty()) return share_of(outcomes);
  if (left_out.empty() || std::isnan(value)) return std::nullopt;
  return jackknife(value, left_out, 0);
}

std::optional<Estimate> Metric::change_from(const Metric& baseline) const {
  if (!estimate() || !baseline.estimate() || outcomes.size() != baseline.outcomes.size() ||
      left_out.size() != baseline.left_out.size())
    return std::nullopt;
  if (outcomes.empty()) {
    std::vector<double> changes = left_out;
    for (size_t group = 0; group < changes.size(); ++group) changes[group] -= baseline.left_out[group];
    return jackknife(value - baseline.value, changes, -1);
  }
  return paired_difference(pair_up(outcomes, baseline.outcomes));
}

std::optional<int64_t> Metric::samples_to_show(const Metric& baseline, int64_t samples, double least) const {
  const std::optional<Estimate> change = change_from(baseline);
  if (!change) return std::nullopt;
  return outcomes.empty() ? samples_to_reach(*change, samples, least)
                          : samples_to_reach(pair_up(outcomes, baseline.outcomes), least);
}

}  // namespace edgewise
