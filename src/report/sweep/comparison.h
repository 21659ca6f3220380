// What has changed from one sweep to another, beyond noise.
#pragma once

#include "report/sweep/saved.h"

namespace edgewise {

// In percent of the old figure.
struct Tolerances {
  double latency = 10, memory = 10, size = 1;
  bool allows_missing = false;
};

struct Comparison {
  struct Difference {
    std::string model, device, backend, recipe;
    std::string what;                   // see docs/reports.md
    std::string before, after, change;  // for people
    std::optional<double> old_value, new_value;
    std::optional<bool> is_worse;     // empty where it is neither
    std::optional<Estimate> speedup;  // the old latency over the new
  };

  int64_t variants = 0;  // that both have
  std::vector<Difference> differences;
  Sentences notes;

  // Fails where the two have no variant in common.
  static Result<Comparison> of(const saved::Sweep& before, const saved::Sweep& after,
                               const Tolerances& tolerances);

  int64_t regressions() const;
};

std::string as_text(const Comparison& comparison);
std::string as_json(const Comparison& comparison);

}  // namespace edgewise
