#include "evaluation/metrics/metric.h"

#include <algorithm>

namespace edgewise {
namespace {

PairedCounts count_pairs(std::string_view hits, std::string_view baseline) {
  PairedCounts counts;
  for (size_t i = 0; i < hits.size(); ++i) {
    if (hits[i] == Metric::kSkipped || baseline[i] == Metric::kSkipped) continue;
    ++counts.samples;
    counts.gained += hits[i] > baseline[i];
    counts.lost += hits[i] < baseline[i];
  }
  return counts;
}

// A metric without a unit, such as a mean error, is often far below 1.
int decimals_of(const MetricDefinition& metric) { return metric.unit.empty() ? 4 : 2; }

}  // namespace

MetricDefinition MetricDefinition::accuracy(std::string key, std::string name) {
  return {.key = std::move(key), .name = std::move(name), .unit = std::string(kPercent), .min = 0, .max = 1};
}

Estimate MetricDefinition::gain(const Estimate& change) const {
  return higher_is_better ? change : Estimate{-change.value, -change.high, -change.low};
}

std::string MetricDefinition::format(double value) const {
  if (std::isnan(value)) return "-";
  return fmt::format("{:.{}f}{}{}", display_scale() * value, decimals_of(*this),
                     unit.empty() || unit == kPercent ? "" : " ", unit);
}

std::string MetricDefinition::format_change(const Estimate& change) const {
  const double scale = display_scale();
  return fmt::format("{0:+.{3}f} [{1:+.{3}f}, {2:+.{3}f}]", scale * change.value, scale * change.low,
                     scale * change.high, decimals_of(*this));
}

std::string MetricDefinition::format_amount(double displayed) const {
  if (unit == kPercent) return fmt::format("{:.3g} point{}", displayed, displayed == 1 ? "" : "s");
  return fmt::format("{:.3g}{}{}", displayed, unit.empty() ? "" : " ", unit);
}

void MetricDefinition::fields(RecordVisitor& visit) {
  visit("key", key, kRequired);
  visit("name", name, kRequired);
  visit("unit", unit, kNullIfEmpty);
  visit("higher_is_better", higher_is_better);
  visit.cached(min, max);
}

Metric Metric::of_hits(MetricDefinition definition, std::string hits) {
  const Estimate share =
      proportion(std::ranges::count(hits, kHit), std::ssize(hits) - std::ranges::count(hits, kSkipped));
  return {std::move(definition), share.value, Interval{share.low, share.high}, std::move(hits)};
}

Metric Metric::of_jackknife(MetricDefinition definition, double value, std::vector<double> left_out) {
  Metric metric{std::move(definition), value};
  metric.left_out = std::move(left_out);
  if (metric.left_out.empty() || std::isnan(value)) return metric;
  const Estimate estimate = jackknife(value, metric.left_out, metric.min, metric.max);
  metric.interval = {estimate.low, estimate.high};
  return metric;
}

std::optional<Estimate> Metric::estimate() const {
  if (!interval || std::isnan(value)) return std::nullopt;
  return Estimate{value, interval->low, interval->high};
}

std::optional<Estimate> Metric::change_from(const Metric& baseline) const {
  if (!estimate() || !baseline.estimate() || hits.size() != baseline.hits.size() ||
      left_out.size() != baseline.left_out.size())
    return std::nullopt;
  if (!hits.empty()) return paired_difference(count_pairs(hits, baseline.hits));
  if (left_out.empty()) return std::nullopt;
  std::vector<double> changes = left_out;
  for (size_t group = 0; group < changes.size(); ++group) changes[group] -= baseline.left_out[group];
  return jackknife(value - baseline.value, changes, min - max, max - min);
}

std::optional<int64_t> Metric::samples_to_confirm(const Metric& baseline, int64_t samples,
                                                  double min_gain) const {
  const std::optional<Estimate> change = change_from(baseline);
  if (!change) return std::nullopt;
  if (hits.empty()) return samples_to_reach(gain(*change), samples, min_gain);
  return samples_to_reach(
      higher_is_better ? count_pairs(hits, baseline.hits) : count_pairs(baseline.hits, hits), min_gain);
}

}  // namespace edgewise
