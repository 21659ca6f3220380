#include "workflow/steps/benchmark.h"

#include <deque>

#include "workflow/steps/targets.h"

namespace edgewise {

Benchmark benchmark(const BenchmarkArgs& args, const Progress& progress) {
  const auto time_on = [&](const Target& replica) -> Result<Benchmark> {
    std::deque<Target> targets;
    std::vector<TimedModel> models;
    for (const TimedModel& model : args.models) {
      targets.emplace_back(model.target).device = replica.device;
      models.push_back({targets.back(), model.artifact});
    }
    const std::string& device = replica.device->name();
    if (!args.goals.empty())
      return Benchmark{EW_TRY(measure_interleaved(models, args.goals, args.timing, progress)), device};
    const std::vector<Speed> speeds = EW_TRY(measure_speeds(models, args.timing, progress));
    return Benchmark{{speeds.begin(), speeds.end()}, device};
  };
  Result<Benchmark> timed = on_any_replica<Benchmark>(args.models[0].target, time_on);
  return timed.ok() ? timed.take() : Benchmark{std::vector<Result<Speed>>(args.models.size(), timed.error())};
}

}  // namespace edgewise
