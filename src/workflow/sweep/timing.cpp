#include <algorithm>

#include "evaluation/timing/interleave.h"
#include "host/parallel.h"
#include "workflow/sweep/stages.h"

namespace edgewise {
namespace {

using TimedTrials = std::vector<const ModelPlan::Trial*>;

// A kept timing is paired with the baseline's, so that is among what it depends on.
CacheKey timing_key(const ModelPlan& plan, const ModelPlan::Trial& trial, const ModelPlan::Trial* baseline) {
  const TimingOptions& timing = plan.request.timing;
  const runner::Schedule& schedule = timing.schedule;
  CacheKey cache_key("benchmark");
  trial.place->describe(cache_key.add("artifact", trial.build->compiled->artifact.key), true);
  if (baseline && baseline != &trial)
    baseline->place->describe(cache_key.add("baseline", baseline->build->compiled->artifact.key), true);
  return cache_key.add("schedule", "{} to warm up, {} rounds of {} runs and {} s, adaptive {}, {} restarts",
                       schedule.warmup_runs, schedule.rounds, schedule.least_runs, schedule.least_seconds,
                       timing.is_adaptive, timing.restarts);
}

struct Interleaved {
  std::vector<Result<Speed>> speeds;
  std::string board;  // that took them
};

Result<Interleaved> interleave(ModelPlan& plan, const TimedTrials& trials,
                               const std::vector<TimingGoal>& goals, const Progress& progress) {
  TimingOptions timing = plan.request.timing;
  timing.schedule.profile = true;
  return on_any_board<Interleaved>(
      *trials[0]->place->target, [&](const Target& first) -> Result<Interleaved> {
        std::deque<Target> targets;
        std::vector<TimedModel> timed_models;
        for (const ModelPlan::Trial* trial : trials) {
          targets.emplace_back(*trial->place->target).device = first.device;
          timed_models.push_back({targets.back(), *trial->build->artifact});
        }
        return Interleaved{EW_TRY(measure_interleaved(timed_models, goals, timing, progress)),
                           first.device->name()};
      });
}

void enter_timing(JobList& jobs, const ModelPlan::Trial& trial, Result<Speed> speed,
                  const std::string& board) {
  if (speed.ok()) {
    jobs.log(*trial.benchmark, fmt::format("{} runs in {} rounds, with a median of {:.4g} ms", speed->runs,
                                           speed->rounds.size(), speed->latency.median));
    for (const std::string& warning : speed->warnings()) jobs.log(*trial.benchmark, warning);
    if (board != trial.row->device) trial.row->notes.push_back("it was timed on " + board);
  }
  trial.row->speed = jobs.finish(*trial.benchmark, std::move(speed));
}

Result<void> time_on(ModelPlan& plan, const Board& board) {
  JobList& jobs = plan.sweep.jobs;
  const ModelPlan::Trial* baseline = nullptr;
  TimedTrials trials;
  std::vector<const Job*> begun;
  std::vector<TimingGoal> goals;
  EW_TRY(plan.sweep.update([&] {
    plan.refresh_rows();
    for (const ModelPlan::Trial& trial : plan.trials) {
      if (trial.place->board != &board || !trial.benchmark || !trial.build->compiled || trial.row->failure)
        continue;
      if (!baseline && trials.empty() && trial.making == 0) baseline = &trial;
      VariantResult& row = *trial.row;
      const CacheKey cache_key = timing_key(plan, trial, baseline);
      if (plan.sweep.request.keeps_timings) row.speed = jobs.recall<Speed>(*trial.benchmark, cache_key);
      row.is_timing_cached = row.speed.has_value();
      // The baseline runs beside any new variant, even where its own timing is kept.
      if (jobs.begin(*trial.benchmark, cache_key)) {
        begun.push_back(trial.benchmark);
      } else if (&trial != baseline) {
        continue;
      }
      trials.push_back(&trial);
      goals.push_back({&trial == baseline || (row.budgets.missed.empty() && !row.has_emulated_format()),
                       row.limits.latency_ms});
    }
  }));
  if (begun.empty()) return {};

  const Result<Interleaved> timed = interleave(plan, trials, goals, plan.progress_of(begun, board.name));
  return plan.sweep.update([&] {
    for (size_t i = 0; i < trials.size(); ++i) {
      if (trials[i]->row->is_timing_cached) continue;
      Result<Speed> speed = timed.ok() ? timed->speeds[i] : timed.error();
      if (speed.ok() && !baseline) speed->baseline_rounds.clear();
      enter_timing(jobs, *trials[i], std::move(speed), timed.ok() ? timed->board : "");
    }
  });
}

}  // namespace

// Remote boards are timed at once. Talking to them loads this machine, so its own turn comes after.
Result<void> time_variants(ModelPlan& plan) {
  std::vector<const Board*> remote, local;
  for (const Place& place : plan.places) {
    std::vector<const Board*>& boards = place.board->is_remote ? remote : local;
    if (std::ranges::count(boards, place.board) == 0) boards.push_back(place.board);
  }
  EW_TRY(all_in_parallel(remote.size(), [&](size_t i) { return time_on(plan, *remote[i]); }));
  for (const Board* board : local) EW_TRY(time_on(plan, *board));
  return {};
}

}  // namespace edgewise
