#include "measure/benchmark.h"

#include <algorithm>
#include <cmath>
#include <map>

namespace edgewise {
namespace {

void add_cost(Cost& sum, const Cost& part) {
  sum.ms += part.ms;
  sum.macs = saturating_add(sum.macs, part.macs);
}

}  // namespace

Latency Latency::of(std::vector<double> seconds) {
  std::sort(seconds.begin(), seconds.end());
  const auto percentile = [&](double fraction) {
    const double place = fraction * static_cast<double>(seconds.size() - 1);
    const auto below = static_cast<size_t>(place);
    const size_t above = std::min(below + 1, seconds.size() - 1);
    return 1e3 * std::lerp(seconds[below], seconds[above], place - std::floor(place));
  };
  return {percentile(0), percentile(0.5), percentile(0.9), percentile(0.99)};
}

Profile Profile::of(std::span<const StepInfo> steps, std::span<const double> seconds) {
  Profile profile;
  std::map<std::string, OperatorCost> operators;
  for (size_t i = 0; i < steps.size(); ++i) {
    const StepInfo& step = steps[i];
    const Cost cost{1e3 * seconds[i], step.macs};
    profile.layers.push_back({step.name, step.op, step.kernel, step.is_chained, cost});
    add_cost(profile.total, cost);
    OperatorCost& sum = operators.try_emplace(step.op, OperatorCost{step.op}).first->second;
    ++sum.layers;
    add_cost(sum.cost, cost);
    if (std::find(sum.kernels.begin(), sum.kernels.end(), step.kernel) == sum.kernels.end()) {
      sum.kernels.push_back(step.kernel);
    }
  }
  for (const auto& entry : operators) profile.operators.push_back(entry.second);
  std::sort(profile.operators.begin(), profile.operators.end(),
            [](const OperatorCost& a, const OperatorCost& b) { return a.cost.ms > b.cost.ms; });
  return profile;
}

Result<Speed> measure_speed(const Target& target, const Artifact& artifact, const runner::Benchmark& request,
                            const Progress& progress) {
  progress("timing", 0, 1);
  const std::unique_ptr<Engine> engine = EW_TRY(target.load(artifact));
  const runner::Timings timings = EW_TRY(engine->benchmark(request));
  progress("timing", 1, 1);
  Speed speed{.latency = Latency::of(timings.run_seconds),
              .runs = std::ssize(timings.run_seconds),
              .load_ms = 1e3 * engine->loaded().seconds,
              .first_run_ms = 1e3 * timings.first_run_seconds,
              .peak_rss_bytes = timings.peak_rss_bytes,
              .load = engine->loaded().report};
  if (request.profile) speed.profile = Profile::of(engine->loaded().steps, timings.step_seconds);
  return speed;
}

}  // namespace edgewise
