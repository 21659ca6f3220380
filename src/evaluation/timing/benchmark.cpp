#include "evaluation/timing/benchmark.h"

#include <cmath>

namespace edgewise {
namespace {

using Engines = std::vector<std::unique_ptr<Engine>>;

Result<std::vector<runner::Timings>> time_all(const Engines& engines, const runner::Schedule& schedule) {
  std::vector<Awaited<runner::Timings>> started;
  started.reserve(engines.size());
  for (const auto& engine : engines) started.push_back(engine->start(schedule));
  std::vector<runner::Timings> timings;
  timings.reserve(engines.size());
  for (const auto& result : started) timings.push_back(EW_TRY(result()));
  return timings;
}

// The engines warm up first, so that their rounds can begin together.
Result<std::vector<runner::Timings>> time_together(const Engines& engines, runner::Schedule schedule) {
  const std::vector<runner::Timings> warm_ups = EW_TRY(time_all(engines, {schedule.warmup_runs, 0}));
  schedule.warmup_runs = 0;
  schedule.is_concurrent = true;
  std::vector<runner::Timings> timings = EW_TRY(time_all(engines, schedule));
  for (size_t i = 0; i < engines.size(); ++i) timings[i].first_run_seconds = warm_ups[i].first_run_seconds;
  return timings;
}

}  // namespace

void TimingOptions::sustain(double seconds) {
  schedule.rounds = std::clamp<int64_t>(std::llround(seconds), 1, runner::kMaxRounds);
  schedule.min_runs = 1;
  schedule.min_seconds = seconds / static_cast<double>(schedule.rounds);
  schedule.is_sustained = true;
}

Result<void> check_can_be_timed(const Target& target) {
  if (target.why_not_timed.empty()) return {};
  const std::string& device = target.device->name();
  const Error error = target.device->is_emulated()
                          ? invalid("device '{}' is emulated, so it is never timed", device)
                          : invalid("device '{}': {}, so it is never timed", device, target.why_not_timed);
  return target.is_emulated ? error.hint("use run or eval there, and bench on real hardware") : error;
}

Result<std::vector<Speed>> measure_speeds(std::span<const TimedModel> timed_models,
                                          const TimingOptions& options, const Progress& progress) {
  Device& device = *timed_models[0].target.device;
  for (const TimedModel& timed_model : timed_models) EW_TRY(check_can_be_timed(timed_model.target));
  // For each model, the results of its finished starts, which survive a lost connection.
  std::vector<std::vector<LoadInfo>> loads(timed_models.size());
  std::vector<std::vector<runner::Timings>> timings(timed_models.size());
  const int64_t starts = options.restarts + 1;
  EW_TRY(device.with_session(Access::kExclusive, [&](const DeviceSession& session) -> Result<void> {
    while (std::ssize(loads[0]) < starts) {
      progress("timing", std::ssize(loads[0]), starts);
      Engines engines;
      for (const TimedModel& timed_model : timed_models)
        engines.push_back(EW_TRY(timed_model.target.load(timed_model.artifact, session)));
      const std::vector<runner::Timings> found =
          EW_TRY(engines.size() > 1 ? time_together(engines, options.schedule)
                                    : time_all(engines, options.schedule));
      for (size_t i = 0; i < engines.size(); ++i) {
        loads[i].push_back(engines[i]->loaded());
        timings[i].push_back(found[i]);
      }
      session.progress_counter.advance();
    }
    return {};
  }));
  progress("timing", starts, starts);
  std::vector<Speed> speeds;
  speeds.reserve(timed_models.size());
  for (size_t i = 0; i < timed_models.size(); ++i) speeds.push_back(Speed::of(loads[i], timings[i]));
  return speeds;
}

}  // namespace edgewise
