#include "workflow/steps/benchmark.h"

#include <deque>

#include "workflow/steps/targets.h"

namespace edgewise {

Result<Benchmark> benchmark(std::span<const TimedModel> models, const std::vector<TimingGoal>& goals,
                            const TimingOptions& timing, const Progress& progress) {
  return on_any_replica<Benchmark>(models[0].target, [&](const Target& replica) -> Result<Benchmark> {
    std::deque<Target> targets;
    std::vector<TimedModel> on_replica;
    for (const TimedModel& model : models) {
      targets.emplace_back(model.target).device = replica.device;
      on_replica.push_back({targets.back(), model.artifact});
    }
    return Benchmark{EW_TRY(measure_interleaved(on_replica, goals, timing, progress)),
                     replica.device->name()};
  });
}

}  // namespace edgewise
