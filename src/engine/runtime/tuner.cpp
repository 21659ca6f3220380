#include "engine/runtime/tuner.h"

#include <algorithm>
#include <numeric>

#include "base/stopwatch.h"
#include "engine/runtime/weight_store.h"

namespace edgewise::runtime {
namespace {

// A smaller gain may be noise.
constexpr double kMinGain = 1.03;

struct Measurement {
  std::vector<StepInfo> steps;
  std::vector<double> seconds;  // the minimum over several runs, which has the least noise

  bool ran = true;

  double total() const { return std::accumulate(seconds.begin(), seconds.end(), 0.0); }
};

// One session at a time, since a device may have no room for two. The inputs are zeros.
Result<Measurement> try_choices(const Plan& plan, const SessionOptions& options,
                                std::span<const int64_t> choices, const Heartbeat& heartbeat) {
  constexpr int kMinRuns = 4, kMaxRuns = 200;
  constexpr double kSecondsOfRuns = 0.4;
  WeightStore store;
  Session session = EW_TRY(Session::create(plan, options, choices, store));
  Measurement measured{session.steps(), std::vector<double>(plan.steps.size(), INFINITY)};
  const Stopwatch watch;
  for (int run = 0; measured.ran && (run < kMinRuns || (run < kMaxRuns && watch.seconds() < kSecondsOfRuns));
       ++run) {
    std::vector<double> seconds(plan.steps.size());
    heartbeat();
    measured.ran = session.run(seconds).ok();
    for (size_t i = 0; i < seconds.size(); ++i)
      measured.seconds[i] = std::min(measured.seconds[i], seconds[i]);
  }
  return measured;
}

}  // namespace

Result<std::vector<int64_t>> tune(const Plan& plan, const SessionOptions& options,
                                  const Heartbeat& heartbeat) {
  const std::vector<int64_t> defaults(plan.steps.size());
  const Measurement baseline = EW_TRY(try_choices(plan, options, defaults, heartbeat));
  if (!baseline.ran) return std::vector<int64_t>();
  std::vector<int64_t> best = defaults;
  std::vector<double> to_beat = baseline.seconds;
  for (double& seconds : to_beat) seconds /= kMinGain;
  // Every step tries its next choice in the same runs, so the number of loads does not grow with the plan.
  for (int64_t choice = 1;; ++choice) {
    std::vector<int64_t> choices;
    for (const StepInfo& step : baseline.steps) choices.push_back(choice < step.choices ? choice : 0);
    if (choices == defaults) break;
    const Measurement measured = EW_TRY(try_choices(plan, options, choices, heartbeat));
    for (size_t i = 0; i < best.size(); ++i) {
      if (choices[i] > 0 && measured.seconds[i] < to_beat[i])
        std::tie(best[i], to_beat[i]) = std::pair(choice, measured.seconds[i]);
    }
  }
  // Steps affect their neighbours, so the tuned plan must also win as a whole, in fresh runs.
  const bool wins = best != defaults && EW_TRY(try_choices(plan, options, best, heartbeat)).total() <
                                            EW_TRY(try_choices(plan, options, defaults, heartbeat)).total();
  return wins ? best : defaults;
}

}  // namespace edgewise::runtime
