// The field lists of speed.h.
#include "evaluation/timing/speed.h"

namespace edgewise {

void Latency::fields(RecordVisitor& visit) {
  visit("min", min);
  visit("median", median);
  visit("p90", p90);
  visit("p99", p99);
  if (!(median > 0)) visit.reject("has no median above 0");
}

void Cost::fields(RecordVisitor& visit) {
  visit("ms", ms);
  visit("macs", macs);
  visit.derived("gmacs_per_s", gmacs_per_second());
}

void LayerCost::fields(RecordVisitor& visit) {
  visit("name", name);
  visit("op", op);
  visit("kernel", kernel);
  visit("chained", is_chained);
  visit.flatten(cost);
}

void OperatorCost::fields(RecordVisitor& visit) {
  visit("op", op);
  visit("layers", layers);
  visit("kernels", kernels);
  visit.flatten(cost);
}

void Profile::fields(RecordVisitor& visit) {
  visit("layers", layers);
  visit("operators", operators);
  visit.flatten(total);
}

void Start::fields(RecordVisitor& visit) {
  visit("load_ms", load_ms);
  visit("first_run_ms", first_run_ms);
  visit("cache", load.cache);
  if (load.cache == CacheUse::kUnavailable) visit("cache_problem", load.cache_problem);
  for (const auto& [key, statistics] : backend.statistics) visit.derived(key, RawJson{statistics.json});
  visit.cached(load.is_tuned, backend);
}

void RoundCost::fields(RecordVisitor& visit) {
  visit("start", start);
  visit("runs", runs);
  visit("median_ms", median_ms);
  visit("temperature_c", after.celsius);
  visit("clock_mhz", after.megahertz);
  visit.cached(after.top_megahertz, after.is_cooled);
}

void Speed::Range::fields(RecordVisitor& visit) {
  visit("first", first);
  visit("last", last);
  visit("min", min);
  visit("max", max);
}

void Speed::fields(RecordVisitor& visit) {
  visit("latency_ms", latency);
  visit.shown_as("speedup", saved_speedup, speedup());
  visit("runs", runs);
  visit("runs_per_s", runs_per_second);
  visit("peak_rss_bytes", peak_rss_bytes);
  if (visit.writes_json() && !starts.empty() && !rounds.empty()) {
    visit.derived("median_ms", median_interval());
    visit.derived("tuned", starts[0].load.is_tuned);
    visit.flatten(starts[0]);
    visit.derived("temperature_c", range_of(&runner::Reading::celsius));
    visit.derived("clock_mhz", range_of(&runner::Reading::megahertz));
    visit.derived("noisy", is_noisy());
    visit.derived("throttled", throttling().has_value());
    visit.derived("timing_warnings", warnings());
  }
  visit("starts", starts);
  visit("rounds", rounds);
  visit("profile", profile, kOmitIfEmpty);
  visit.cached(before, baseline_rounds);
}

}  // namespace edgewise
