// A task's metrics. Budgets, the search of `auto`, comparisons and reports know nothing else of a task.
#pragma once

#include <cmath>
#include <string>

#include "evaluation/metrics/intervals.h"

namespace edgewise {

struct MetricDefinition {
  // The unit of a value that is stored as a fraction of 1, and shown in percent.
  static constexpr std::string_view kPercent = "%";

  std::string key;   // in JSON: "top1"
  std::string name;  // for people: "top-1"
  std::string unit;  // kPercent, another such as "dB", or none
  bool higher_is_better = true;
  double min = -INFINITY, max = INFINITY;  // confidence intervals are clipped to these

  // A fraction from 0 to 1, where higher is better.
  static MetricDefinition accuracy(std::string key, std::string name);

  // From a stored value to the number that people read and type.
  double display_scale() const { return unit == kPercent ? 100 : 1; }
  // A change, with the sign that makes an improvement positive.
  double gain(double change) const { return higher_is_better ? change : -change; }
  Estimate gain(const Estimate& change) const;

  std::string format(double value) const;                   // "76.13%", "31.20 dB", or "-" for NaN
  std::string format_change(const Estimate& change) const;  // "-0.12 [-0.40, +0.16]"
  std::string format_amount(double displayed) const;        // "1 point", "0.5 dB"

  void fields(RecordVisitor& visit);
};

// Without labels, every task measures how well a variant agrees with the float model.
inline MetricDefinition agreement_metric() { return MetricDefinition::accuracy("agreement", "agreement"); }

// A metric's value, with what it takes to pair it with another run's on the same samples.
struct Metric : MetricDefinition {
  static constexpr char kHit = '1', kMiss = '0', kSkipped = '-';

  double value = NAN;                // NaN where the data cannot define it
  std::optional<Interval> interval;  // 95%
  // A metric with an interval has one of these two.
  std::string hits;              // one character for each sample
  std::vector<double> left_out;  // the value without each of the JackknifeGroups

  // The share of hits among the samples that were not skipped.
  static Metric of_hits(MetricDefinition definition, std::string hits);
  static Metric of_jackknife(MetricDefinition definition, double value, std::vector<double> left_out);

  std::optional<Estimate> estimate() const;
  // This value minus the baseline's, with a paired interval. Empty where the two cannot be paired.
  std::optional<Estimate> change_from(const Metric& baseline) const;
  // About how many samples, in place of `samples`, would show that gain() is at least `min_gain`.
  std::optional<int64_t> samples_to_confirm(const Metric& baseline, int64_t samples, double min_gain) const;
};

}  // namespace edgewise
