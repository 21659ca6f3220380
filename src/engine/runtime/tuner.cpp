#include "engine/runtime/tuner.h"

#include <algorithm>
#include <numeric>

#include "base/stopwatch.h"
#include "engine/runtime/weight_store.h"

namespace edgewise::runtime {
namespace {

// A smaller gain may be noise.
constexpr double kLeastGain = 1.03;

struct Trial {
  std::vector<StepInfo> steps;
  std::vector<double> seconds;  // the least of several runs, which is the time that others disturbed least

  bool ran = true;

  double total() const { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }
};

// One session at a time, since a board may have no room for two. Its inputs are zeros.
Result<Trial> try_choices(const Plan& plan, const SessionOptions& options, std::span<const int64_t> choices,
                          const Heartbeat& heartbeat) {
  constexpr int kLeastRuns = 4, kMostRuns = 200;
  constexpr double kSecondsOfRuns = 0.4;
  WeightStore store;
  Session session = EW_TRY(Session::create(plan, options, choices, store));
  Trial trial{session.steps(), std::vector<double>(plan.steps.size(), INFINITY)};
  const Stopwatch watch;
  for (int run = 0; trial.ran && (run < kLeastRuns || (run < kMostRuns && watch.seconds() < kSecondsOfRuns));
       ++run) {
    std::vector<double> seconds(plan.steps.size());
    heartbeat();
    trial.ran = session.run(seconds).ok();
    for (size_t i = 0; i < seconds.size(); ++i) trial.seconds[i] = std::min(trial.seconds[i], seconds[i]);
  }
  return trial;
}

}  // namespace

Result<std::vector<int64_t>> tune(const Plan& plan, const SessionOptions& options,
                                  const Heartbeat& heartbeat) {
  const std::vector<int64_t> usual(plan.steps.size());
  const Trial baseline = EW_TRY(try_choices(plan, options, usual, heartbeat));
  if (!baseline.ran) return std::vector<int64_t>();
  std::vector<int64_t> best = usual;
  std::vector<double> to_beat = baseline.seconds;
  for (double& seconds : to_beat) seconds /= kLeastGain;
  // Every step tries its next choice in the same runs, so the trials do not grow with the plan.
  for (int64_t choice = 1;; ++choice) {
    std::vector<int64_t> choices;
    for (const StepInfo& step : baseline.steps) choices.push_back(choice < step.choices ? choice : 0);
    if (choices == usual) break;
    const Trial trial = EW_TRY(try_choices(plan, options, choices, heartbeat));
    for (size_t i = 0; i < best.size(); ++i) {
      if (choices[i] > 0 && trial.seconds[i] < to_beat[i])
        std::tie(best[i], to_beat[i]) = std::pair(choice, trial.seconds[i]);
    }
  }
  // Steps affect their neighbours, so the whole must win too, in fresh runs of both.
  const bool wins = best != usual && EW_TRY(try_choices(plan, options, best, heartbeat)).total() <
                                         EW_TRY(try_choices(plan, options, usual, heartbeat)).total();
  return wins ? best : usual;
}

}  // namespace edgewise::runtime
