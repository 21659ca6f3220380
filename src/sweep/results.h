// What a sweep found. Every report is made from this.
#pragma once

#include <optional>

#include "measure/benchmark.h"
#include "measure/evaluate.h"

namespace edgewise {

// A variant's top-1 beside the baseline's.
struct Verdict {
  Estimate change;             // a fraction of 1
  bool within_budget = false;  // by the measured change
  bool unconfirmed = false;    // the interval lies on both sides of the budget

  static Verdict of(const Estimate& change, double max_drop_points);
};

// The parts fill in as the work goes, and a failure keeps those before it.
struct VariantResult {
  std::string recipe;
  Target target;
  Path model, artifact;
  int64_t model_bytes = 0, artifact_bytes = 0;
  std::vector<std::string> notes;
  std::optional<Evaluation> evaluation;
  std::optional<Verdict> verdict;  // only where the baseline was scored too
  std::optional<Speed> speed;      // never on an emulator
  std::optional<Error> failure;

  bool is_measured() const { return speed || (evaluation && target.device && target.device->is_emulated()); }
  std::string_view status() const { return failure ? "failed" : is_measured() ? "ok" : "pending"; }
};

struct CalibrationSummary {
  Path source;
  int64_t samples = 0;
  std::vector<SkippedSample> skipped;
  // Scored samples that have the pixels of a calibration sample. Unknown where nothing is scored.
  std::optional<int64_t> overlap;
};

struct SweepResults {
  Path model, data;
  Path file;  // where they are saved
  Preprocess preprocess;
  std::optional<CalibrationSummary> calibration;
  double max_drop_points = 0;
  std::vector<Target> targets;
  std::vector<VariantResult>
      variants;  // all of the first target's, the baseline first, and then the next one's

  bool complete() const;
  std::span<const VariantResult> variants_on(size_t target) const {
    const size_t count = variants.size() / targets.size();
    return std::span(variants).subspan(target * count, count);
  }
  const VariantResult* recommended() const;
};

// The fastest variant within the budget so far, or null. Without timings, the smallest.
const VariantResult* best_of(std::span<const VariantResult> variants);

}  // namespace edgewise
