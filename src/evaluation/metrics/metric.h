#pragma once

#include <cmath>
#include <optional>
#include <string>
#include <vector>

#include "evaluation/metrics/intervals.h"

namespace edgewise {

// A metric's value, with what it takes to give it an interval and to pair it with another run's.
struct Metric {
  enum class Outcome : uint8_t { kSkipped, kMiss, kHit };

  std::string key;     // as in JSON
  double value = NAN;  // where the data cannot define it
  // A headline figure has one of these: each sample's outcome, or its value without each group of samples.
  std::vector<Outcome> outcomes;
  std::vector<double> left_out;

  static Metric share_of_hits(std::string_view key, std::vector<Outcome> outcomes);

  std::optional<Estimate> estimate() const;
  // This minus the same figure of another run on the same dataset.
  std::optional<Estimate> change_from(const Metric& baseline) const;
  // About how many samples, in place of these, would show that change to be `least` or more.
  std::optional<int64_t> samples_to_show(const Metric& baseline, int64_t samples, double least) const;
};

struct ClassMetrics {
  int64_t id = 0;  // the model's class, or the data's category
  std::string name;
  int64_t support = 0;                                 // samples or objects
  std::vector<std::pair<std::string, double>> values;  // the first sums up the class
};

struct Confusion {
  int32_t label = 0, answer = 0;
  int64_t samples = 0;
  std::string label_name, answer_name;
};

struct MetricSet {
  std::vector<Metric> figures;        // budgets are about the first
  std::vector<ClassMetrics> classes;  // those that the data has
  std::vector<Confusion> confusions;  // the most frequent, most first
};

}  // namespace edgewise
