#include "evaluation/timing/interleave.h"

#include <algorithm>
#include <deque>

#include "base/stopwatch.h"
#include "evaluation/inference/capacity.h"

namespace edgewise {
namespace {

// Another engine's idle threads may spin for tens of milliseconds, which must not reach the median of the
// next round.
double shortest_round(std::span<const TimedModel> timed_models) {
  const auto is_ours = [](const TimedModel& timed_model) { return timed_model.target.backend->runs_plans; };
  return std::ranges::all_of(timed_models, is_ours) ? 0.025 : 0.25;
}

// Keeps evenly spaced runs, so that memory does not grow with the length of a round.
void subsample(std::vector<double>& seconds) {
  constexpr size_t kMaxKept = 4096;
  if (seconds.size() <= kMaxKept) return;
  std::vector<double> kept(kMaxKept);
  for (size_t i = 0; i < kMaxKept; ++i) kept[i] = seconds[uint64_t{i} * seconds.size() / kMaxKept];
  seconds = std::move(kept);
}

class InterleavedTiming {
 public:
  InterleavedTiming(std::span<const TimedModel> timed_models, std::vector<TimingGoal> goals,
                    const TimingOptions& options, const Progress& progress)
      : options_(options),
        progress_(progress),
        scheduler_(std::move(goals), options, shortest_round(timed_models)) {
    for (const TimedModel& timed_model : timed_models) variants_.push_back({timed_model});
  }

  // Fails only where the connection does. Finished rounds survive that.
  Result<void> run(const DeviceSession& session) {
    unload_all(session);
    Result<void> outcome = run_rounds(session);
    if (outcome.ok() && options_.schedule.profile) outcome = take_profiles(session);
    unload_all(session);
    return outcome;
  }

  std::vector<Result<Speed>> speeds() const {
    std::vector<Result<Speed>> speeds;
    for (const Variant& variant : variants_) {
      if (variant.failure) {
        speeds.emplace_back(*variant.failure);
        continue;
      }
      Speed& speed = *speeds.emplace_back(Speed::of(variant.loads, variant.timings));
      speed.profile = variant.profile;
      if (speeds[0].ok()) speed.baseline_rounds = speeds[0]->round_medians();
    }
    return speeds;
  }

 private:
  struct Variant {
    TimedModel timed_model;
    std::unique_ptr<Engine> engine;
    bool is_warm = false;
    // An entry of each list for each load.
    std::vector<LoadInfo> loads;
    std::vector<runner::Timings> timings;
    std::optional<Profile> profile;
    int64_t retries = 0;
    std::optional<Error> failure;
  };

  void unload_all(const DeviceSession& session) {
    for (Variant& variant : variants_) variant.engine.reset();
    capacity_.emplace(session.lease);
  }

  // Variants that do not fit together take turns at being loaded.
  Result<void> load(Variant& variant, const DeviceSession& session) {
    if (variant.engine) return {};
    const Artifact& artifact = variant.timed_model.artifact;
    if (loads_one_at_a_time_ || !capacity_->fits(artifact)) unload_all(session);
    variant.engine = EW_TRY(variant.timed_model.target.load(artifact, session));
    variant.is_warm = false;
    capacity_->add(artifact, *variant.engine);
    return {};
  }

  // Another variant has had the caches meanwhile. A slow model hardly notices, and is spared the extra run.
  int64_t warmup_runs(const Variant& variant) const {
    constexpr double kSlowSeconds = 0.1;
    if (!variant.is_warm || !variant.engine->is_resident()) return options_.schedule.warmup_runs;
    return variant.timings.back().rounds.back().run_seconds.back() < kSlowSeconds;
  }

  Result<RoundScheduler::Outcome> time_round(Variant& variant, const RoundScheduler::Round& wanted,
                                             const DeviceSession& session) {
    const Stopwatch watch;
    EW_TRY(load(variant, session));
    const double load_seconds = watch.seconds();
    runner::Timings timings =
        EW_TRY(variant.engine->start({warmup_runs(variant), 1, wanted.min_runs, wanted.min_seconds})());
    runner::Round round = std::move(std::exchange(timings.rounds, {}).at(0));
    if (!std::exchange(variant.is_warm, true)) {
      variant.loads.push_back(variant.engine->loaded());
      variant.timings.push_back(std::move(timings));
    }
    subsample(round.run_seconds);
    const RoundScheduler::Outcome outcome{Latency::of(round.run_seconds).median, round.seconds, load_seconds,
                                          watch.seconds()};
    variant.timings.back().rounds.push_back(std::move(round));
    return outcome;
  }

  // Other variants may hold memory that this variant needs, so it is tried alone before it counts as failed.
  Result<void> handle_failure(Variant& variant, const Error& error, const DeviceSession& session) {
    constexpr int64_t kMaxTries = 3;
    if (session.link.is_broken()) return error;
    const bool had_company = std::ranges::any_of(
        variants_, [&](const Variant& other) { return &other != &variant && other.engine; });
    unload_all(session);
    if (had_company && !std::exchange(loads_one_at_a_time_, true)) return {};
    if (error.is_transient() && ++variant.retries < kMaxTries) {
      variant.timed_model.target.device->notify(error.message() + "; trying again");
      return {};
    }
    variant.failure =
        error.is_transient() ? error.within("after {} tries", kMaxTries).transient(false) : error;
    loads_one_at_a_time_ = false;  // memory was not the cause
    return {};
  }

  Result<void> run_rounds(const DeviceSession& session) {
    progress_("timing", 0, 1);
    while (const std::optional<RoundScheduler::Round> round = scheduler_.next()) {
      if (std::exchange(load_, round->load) != round->load) unload_all(session);
      Variant& variant = variants_[round->variant];
      if (const Result<RoundScheduler::Outcome> outcome = time_round(variant, *round, session);
          outcome.ok()) {
        scheduler_.finish(*outcome);
        session.progress_counter.advance();
      } else {
        EW_TRY(handle_failure(variant, outcome.error(), session));
        if (variant.failure) scheduler_.drop();
      }
    }
    progress_("timing", 1, 1);
    return {};
  }

  Result<Profile> profile_of(Variant& variant, const DeviceSession& session) {
    constexpr double kProfileSeconds = 0.1;
    const runner::Schedule& schedule = options_.schedule;
    EW_TRY(load(variant, session));
    const runner::Timings timings =
        EW_TRY(variant.engine->start({.warmup_runs = warmup_runs(variant),
                                      .min_runs = options_.is_adaptive ? 3 : schedule.min_runs,
                                      .min_seconds = std::min(schedule.min_seconds, kProfileSeconds),
                                      .profile = true})());
    if (timings.step_seconds.empty()) return Profile{};
    return Profile::of(variant.engine->loaded().steps, timings.step_seconds);
  }

  Result<void> take_profiles(const DeviceSession& session) {
    while (profiled_ < variants_.size()) {
      Variant& variant = variants_[profiled_];
      const Result<Profile> profile = variant.failure ? Profile{} : profile_of(variant, session);
      if (!profile.ok()) {
        EW_TRY(handle_failure(variant, profile.error(), session));
        continue;
      }
      if (!profile->layers.empty()) variant.profile = *profile;
      ++profiled_;
    }
    return {};
  }

  const TimingOptions& options_;
  const Progress& progress_;
  RoundScheduler scheduler_;
  std::deque<Variant> variants_;
  std::optional<DeviceCapacity> capacity_;
  bool loads_one_at_a_time_ = false;
  int64_t load_ = 0;
  size_t profiled_ = 0;
};

}  // namespace

Result<std::vector<Result<Speed>>> measure_interleaved(std::span<const TimedModel> timed_models,
                                                       std::vector<TimingGoal> goals,
                                                       const TimingOptions& options,
                                                       const Progress& progress) {
  for (const TimedModel& timed_model : timed_models) EW_TRY(check_can_be_timed(timed_model.target));
  InterleavedTiming timing(timed_models, std::move(goals), options, progress);
  EW_TRY(timed_models[0].target.device->with_session(
      Access::kExclusive, [&](const DeviceSession& session) { return timing.run(session); }));
  return timing.speeds();
}

}  // namespace edgewise
