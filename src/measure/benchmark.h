#pragma once

#include "backends/backend.h"
#include "base/progress.h"

namespace edgewise {

// Milliseconds. Percentiles interpolate between runs, as NumPy's do.
struct Latency {
  double min = 0, median = 0, p90 = 0, p99 = 0;

  // Every run does the same work, so a long tail means that something else was using the device.
  bool is_noisy() const { return p90 > 1.5 * median; }

  // `seconds` must not be empty.
  static Latency of(std::vector<double> seconds);
};

struct Cost {
  double ms = 0;
  int64_t macs = 0;

  double gmacs_per_second() const { return ms > 0 ? static_cast<double>(macs) / ms / 1e6 : 0; }
};

struct LayerCost {
  std::string name, op, kernel;
  bool is_chained = false;
  Cost cost;
};

struct OperatorCost {
  std::string op;
  int64_t layers = 0;
  std::vector<std::string> kernels;
  Cost cost;
};

struct Profile {
  std::vector<LayerCost> layers;        // in the order that they run
  std::vector<OperatorCost> operators;  // slowest first
  Cost total;

  static Profile of(std::span<const StepInfo> steps, std::span<const double> seconds);
};

struct Speed {
  Latency latency;
  int64_t runs = 0;
  double load_ms = 0, first_run_ms = 0;
  int64_t peak_rss_bytes = 0;
  LoadReport load;
  std::optional<Profile> profile;
};

// Loads the artifact afresh, so that the load time and the peak memory are its own.
Result<Speed> measure_speed(const Target& target, const Artifact& artifact, const runner::Benchmark& request,
                            const Progress& progress);

}  // namespace edgewise
