// The regression gate of `compare`: what has changed from one sweep to another, beyond noise.
#pragma once

#include "workflow/results/results.h"

namespace edgewise {

// In percent of the old value.
struct Tolerances {
  double latency = 10, memory = 10, size = 1;
  bool allows_missing = false;
};

struct Comparison {
  struct Difference {
    struct Value {
      std::string text;  // for people
      std::optional<double> number;
    };

    std::string what;  // a metric's key, or another word in docs/reports.md
    Value before, after;
    std::optional<bool> is_worse;     // empty where it is neither better nor worse
    std::string change;               // for people
    std::string metric_name;          // where `what` is a metric's key
    std::optional<Estimate> speedup;  // the old latency over the new
    std::string model, device, backend, recipe;

    std::string verdict() const { return !is_worse ? "changed" : *is_worse ? "worse" : "better"; }

    void fields(RecordVisitor& visit) {
      visit("model_name", model);
      visit("recipe", recipe);
      visit("device", device);
      visit("backend", backend);
      visit("what", what);
      before.number ? visit("old", before.number) : visit("old", before.text);
      after.number ? visit("new", after.number) : visit("new", after.text);
      visit("speedup", speedup);
      visit.derived("verdict", verdict());
    }
  };

  int64_t variants = 0;  // that both sweeps have
  std::vector<Difference> differences;
  Strings notes;

  // Fails where the two have no variant in common.
  static Result<Comparison> of(const SweepResults& before, const SweepResults& after,
                               const Tolerances& tolerances);

  int64_t regressions() const;

  void fields(RecordVisitor& visit) {
    visit("variants", variants);
    visit.derived("regressions", regressions());
    visit("changes", differences);
    visit("notes", notes);
  }
};

}  // namespace edgewise
