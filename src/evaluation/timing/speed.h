// The results of a benchmark.
#pragma once

#include "evaluation/metrics/speedup.h"
#include "targets/backends/engine.h"

namespace edgewise {

// Milliseconds. Percentiles interpolate between runs, as NumPy's do.
struct Latency {
  double min = 0, median = 0, p90 = 0, p99 = 0;

  // Every run does the same work, so a long tail means that something else was using the device.
  bool is_noisy() const { return p90 > 1.5 * median; }

  // `seconds` must not be empty.
  static Latency of(std::vector<double> seconds);

  void fields(RecordVisitor& visit) {
    visit("min", min);
    visit("median", median);
    visit("p90", p90);
    visit("p99", p99);
    if (!(median > 0)) visit.reject("has no median above 0");
  }
};

struct Cost {
  double ms = 0;
  int64_t macs = 0;

  double gmacs_per_second() const { return ms > 0 ? static_cast<double>(macs) / ms / 1e6 : 0; }

  void fields(RecordVisitor& visit) {
    visit("ms", ms);
    visit("macs", macs);
    visit.derived("gmacs_per_s", gmacs_per_second());
  }
};

struct LayerCost {
  std::string name, op, kernel;
  bool is_chained = false;
  Cost cost;

  void fields(RecordVisitor& visit) {
    visit("name", name);
    visit("op", op);
    visit("kernel", kernel);
    visit("chained", is_chained);
    visit.flatten(cost);
  }
};

struct OperatorCost {
  std::string op;
  int64_t layers = 0;
  std::vector<std::string> kernels;
  Cost cost;

  void fields(RecordVisitor& visit) {
    visit("op", op);
    visit("layers", layers);
    visit("kernels", kernels);
    visit.flatten(cost);
  }
};

struct Profile {
  std::vector<LayerCost> layers;        // in the order that they run
  std::vector<OperatorCost> operators;  // slowest first
  Cost total;

  static Profile of(std::span<const StepInfo> steps, std::span<const double> seconds);

  void fields(RecordVisitor& visit) {
    visit("layers", layers);
    visit("operators", operators);
    visit.flatten(total);
  }
};

// One load of the engine, in a fresh process.
struct Start {
  double load_ms = 0, first_run_ms = 0;  // NaN where a vendor's tool does not say
  LoadReport load;
  BackendReport backend;

  void fields(RecordVisitor& visit) {
    visit("load_ms", load_ms);
    visit("first_run_ms", first_run_ms);
    visit("cache", load.cache);
    if (load.cache == CacheUse::kUnavailable) visit("cache_problem", load.cache_problem);
    for (const auto& [key, statistics] : backend.statistics) visit.derived(key, RawJson{statistics.json});
    visit.cached(load.is_tuned, backend);
  }
};

struct RoundCost {
  int64_t start = 0;  // which of the engine's starts it belongs to
  int64_t runs = 0;
  double median_ms = 0;
  runner::SensorReading after;  // the temperature and the clock

  void fields(RecordVisitor& visit) {
    visit("start", start);
    visit("runs", runs);
    visit("median_ms", median_ms);
    visit("temperature_c", after.celsius);
    visit("clock_mhz", after.megahertz);
    visit.cached(after.top_megahertz, after.is_throttled);
  }
};

struct Speed {
  Latency latency;  // over all rounds
  int64_t runs = 0;
  double runs_per_second = 0;
  int64_t peak_rss_bytes = 0;
  std::vector<Start> starts;
  runner::SensorReading before;
  std::vector<RoundCost> rounds;
  std::optional<Profile> profile;
  std::vector<double> baseline_rounds;    // the medians of an interleaved baseline's rounds, in ms
  std::optional<Estimate> saved_speedup;  // from JSON, which lacks those rounds

  // One load and one timing for each start, which must have a round.
  static Speed of(std::span<const LoadInfo> loads, std::span<const runner::Timings> timings);

  std::vector<double> round_medians() const;
  Estimate median_interval() const { return latency_interval(latency.median, round_medians()); }
  // The speedup over the baseline, where there was one.
  std::optional<Estimate> speedup() const;
  // Paired where the two were interleaved, and otherwise by way of their baselines.
  Estimate speedup_over(const Speed& other) const;

  // How the temperature or the clock varied.
  struct Range {
    double first = 0, last = 0, min = 0, max = 0;

    void fields(RecordVisitor& visit) {
      visit("first", first);
      visit("last", last);
      visit("min", min);
      visit("max", max);
    }
  };
  std::optional<Range> range_of(std::optional<double> runner::SensorReading::*part) const;
  // The evidence that the device throttled, if any.
  std::optional<std::string> throttling() const;
  bool is_noisy() const;
  // Why the timings may not be the device's best.
  std::vector<std::string> warnings() const;

  void fields(RecordVisitor& visit) {
    visit("latency_ms", latency);
    visit.shown_as("speedup", saved_speedup, speedup());
    visit("runs", runs);
    visit("runs_per_s", runs_per_second);
    visit("peak_rss_bytes", peak_rss_bytes);
    if (visit.writes_json() && !starts.empty() && !rounds.empty()) {
      visit.derived("median_ms", median_interval());
      visit.derived("tuned", starts[0].load.is_tuned);
      visit.flatten(starts[0]);
      visit.derived("temperature_c", range_of(&runner::SensorReading::celsius));
      visit.derived("clock_mhz", range_of(&runner::SensorReading::megahertz));
      visit.derived("noisy", is_noisy());
      visit.derived("throttled", throttling().has_value());
      visit.derived("timing_warnings", warnings());
    }
    visit("starts", starts);
    visit("rounds", rounds);
    visit("profile", profile, kOmitIfEmpty);
    visit.cached(before, baseline_rounds);
  }
};

// The indices of the fastest, and of all that it is not shown to beat. `speeds` is not empty.
std::vector<size_t> tied_for_fastest(std::span<const Speed* const> speeds);

}  // namespace edgewise
