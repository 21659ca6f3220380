#include "runner/executor.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "runner/machine.h"
#include "runner/samples.h"

namespace edgewise::runner {
namespace {

class Timer {
 public:
  Timer(Executor& executor, const Heartbeat& heartbeat) : executor_(executor), heartbeat_(heartbeat) {}

  Result<double> run(std::span<double> step_seconds = {}) {
    const Stopwatch watch;
    EW_TRY(executor_.run(step_seconds));
    const double seconds = watch.seconds();
    heartbeat_();
    return seconds;
  }

  // Once `max_samples` times are stored, every other one is dropped, and the sampling rate halves.
  Result<Round> round(int64_t min_runs, double min_seconds, int64_t max_samples) {
    Round round;
    const Stopwatch watch;
    for (int64_t spacing = 1; round.runs < min_runs || watch.seconds() < min_seconds; ++round.runs) {
      const double seconds = EW_TRY(run());
      if (round.runs % spacing != 0) continue;
      std::vector<double>& samples = round.run_seconds;
      if (std::ssize(samples) == max_samples) {
        for (int64_t i = 0; i < max_samples / 2; ++i) samples[i] = samples[2 * i];
        samples.resize(max_samples / 2);
        spacing *= 2;
      }
      samples.push_back(seconds);
    }
    round.seconds = watch.seconds();
    round.after = read_sensors(allowed_cores());
    return round;
  }

  Result<std::vector<double>> steps(int64_t runs) {
    std::vector<double> seconds(executor_.steps());
    for (int64_t i = 0; i < runs; ++i) EW_TRY(run(seconds));
    for (double& step : seconds) step /= static_cast<double>(runs);
    return seconds;
  }

 private:
  Executor& executor_;
  const Heartbeat& heartbeat_;
};

}  // namespace

Result<Timings> time_runs(Executor& executor, const Schedule& schedule, const Heartbeat& heartbeat) {
  if (schedule.rounds < 0 || schedule.rounds > kMaxRounds || schedule.min_runs < 1)
    return invalid("a benchmark has up to {} rounds, of at least one run", kMaxRounds);
  for (size_t i = 0; i < executor.inputs().size(); ++i)
    fill_with_noise(executor.input(i), executor.inputs()[i].type.dtype);
  Timer timer(executor, heartbeat);
  Timings timings;
  for (int64_t run = 0; run < schedule.warmup_runs; ++run) {
    const double seconds = EW_TRY(timer.run());
    if (run == 0) timings.first_run_seconds = seconds;
  }
  timings.before = read_sensors(allowed_cores());
  // Runs allocate nothing, so the peak has been reached, and the list of times must not add to it.
  timings.peak_rss_bytes = peak_rss_bytes();

  const Stopwatch all;
  for (int64_t round = 1; round <= schedule.rounds; ++round) {
    double seconds = schedule.min_seconds;
    if (schedule.is_sustained) seconds = static_cast<double>(round) * seconds - all.seconds();
    if (schedule.is_sustained && seconds <= 0 && round > 1) continue;
    timings.rounds.push_back(
        EW_TRY(timer.round(schedule.min_runs, seconds, kMaxRuns / schedule.rounds / 2 * 2)));
  }
  if (schedule.profile && !timings.rounds.empty())
    timings.step_seconds = EW_TRY(timer.steps(timings.rounds[0].runs));
  return timings;
}

}  // namespace edgewise::runner
