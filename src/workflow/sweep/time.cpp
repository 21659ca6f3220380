#include "workflow/sweep/model_sweep.h"

#include "host/parallel.h"
#include "workflow/steps/benchmark.h"

namespace edgewise {
namespace {

void record_speed(Step& step, Result<Speed> speed, const std::string& device, VariantResult& row) {
  if (speed.ok()) {
    step.log(fmt::format("{} runs in {} rounds, with a median of {:.4g} ms", speed->runs,
                         speed->rounds.size(), speed->latency.median));
    for (const std::string& warning : speed->warnings()) step.log(warning);
    if (device != row.device) row.notes.push_back("it was timed on " + device);
  }
  row.speed = step.finish(std::move(speed));
}

}  // namespace

// Remote devices are timed at once. The connections load this machine, so it is timed afterwards.
Result<void> ModelSweep::time_variants() {
  std::vector<std::string> remote, local;
  for (const StepTarget& target : targets_) {
    std::vector<std::string>& devices = target.device.is_remote ? remote : local;
    if (std::ranges::count(devices, target.device.name) == 0) devices.push_back(target.device.name);
  }
  EW_TRY(all_in_parallel(remote.size(), [&](size_t i) { return time_on(remote[i]); }));
  for (const std::string& device : local) EW_TRY(time_on(device));
  return {};
}

// A cached timing is paired with the baseline's, so the baseline is part of its key.
CacheKey ModelSweep::benchmark_key(const Run& run, const Run* baseline) const {
  const TimingOptions timing = *config_.timing.resolve();
  const runner::Schedule& schedule = timing.schedule;
  CacheKey key("benchmark");
  run.target->add_to_key(key.add("artifact", run.artifact_key()), /*for_timing=*/true);
  if (baseline && baseline != &run)
    baseline->target->add_to_key(key.add("baseline", baseline->artifact_key()), /*for_timing=*/true);
  return key.add("schedule", "{} to warm up, {} rounds of {} runs and {} s, adaptive {}, {} restarts",
                 schedule.warmup_runs, schedule.rounds, schedule.min_runs, schedule.min_seconds,
                 timing.is_adaptive, timing.restarts);
}

Result<void> ModelSweep::time_on(const std::string& device) {
  const Run* baseline = nullptr;
  std::vector<const Run*> runs;
  std::vector<Step*> begun;
  std::vector<TimingGoal> goals;
  EW_TRY(sweep_.update([&] {
    update_rows();
    for (const Run& run : runs_) {
      if (run.target->device.name != device || !run.benchmark || !run.build->compiled || run.row->failure)
        continue;
      if (!baseline && runs.empty() && run.variant == 0) baseline = &run;
      VariantResult& row = *run.row;
      const CacheKey key = benchmark_key(run, baseline);
      if (config_.sweep.reuses_timings) row.speed = run.benchmark->load_cached<Speed>(key);
      row.is_timing_cached = row.speed.has_value();
      // The baseline runs beside any new variant, even where its own timing is cached.
      if (run.benchmark->begin(key)) {
        begun.push_back(run.benchmark);
      } else if (&run != baseline) {
        continue;
      }
      runs.push_back(&run);
      goals.push_back({&run == baseline || (row.budgets.missed.empty() && !row.has_emulated_format()),
                       row.limits.latency_ms});
    }
  }));
  if (begun.empty()) return {};

  TimingOptions timing = EW_TRY(config_.timing.resolve());
  timing.schedule.profile = true;
  std::vector<TimedModel> models;
  models.reserve(runs.size());
  for (const Run* run : runs) models.push_back({*run->target->probed, run->artifact()});
  Benchmark timed =
      benchmark({models, timing, goals}, sweep_.steps.progress_of(begun, with_model_name(device)));

  return sweep_.update([&] {
    for (size_t i = 0; i < runs.size(); ++i) {
      if (runs[i]->row->is_timing_cached) continue;
      Result<Speed>& speed = timed.speeds[i];
      if (speed.ok() && !baseline) speed->baseline_rounds.clear();
      record_speed(*runs[i]->benchmark, std::move(speed), timed.device, *runs[i]->row);
    }
  });
}

}  // namespace edgewise
