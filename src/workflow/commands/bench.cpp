#include "workflow/commands/commands.h"

#include "host/parallel.h"
#include "workflow/commands/setup.h"
#include "workflow/steps/benchmark.h"
#include "workflow/steps/compile.h"

namespace edgewise {
namespace {

struct BenchedModel {
  const Backend* backend;
  EngineRequest engine;
  OpenedModel opened;
  Artifact imported;
};

Result<TimingOptions> bench_timing(const BenchCommand& command) {
  const TimingConfig& config = command.config.timing;
  TimingOptions timing = EW_TRY(config.resolve());
  timing.schedule.profile = command.profiles;
  if (!command.is_concurrent) return timing;
  if (command.models.size() < 2)
    return invalid("--concurrent needs two models or more").hint("a model may be named twice");
  // With a count of runs, the slowest model would finish alone.
  if (config.runs || config.rounds || command.profiles)
    return invalid("--concurrent takes no --runs, --rounds or --profile").hint("use --duration");
  if (!config.duration) timing.sustain(kConcurrentSeconds);
  return timing;
}

Result<BenchedModel> open_benched(const BenchCommand& command, size_t index, const Progress& progress) {
  const Config& config = command.config;
  const size_t count = command.models.size();
  const Backend* backend = EW_TRY(choose_backend(config.target, index, count));
  EngineRequest engine = EW_TRY(config.target.engine_request(index, count));
  if (command.is_concurrent) engine.concurrent_engines = std::ssize(command.models);
  OpenedModel opened = EW_TRY(OpenedModel::open(source_at(command.models[index]), config.model, progress));
  EW_TRY(opened.refuse_options_for_plan(config.model));
  Artifact imported = EW_TRY(opened.import_for(*backend));
  return BenchedModel{backend, std::move(engine), std::move(opened), std::move(imported)};
}

}  // namespace

Result<ResultList<BenchResults>> run_bench(const BenchCommand& command, const Observer& observer) {
  const TimingOptions timing = EW_TRY(bench_timing(command));
  std::vector<BenchedModel> models;
  for (size_t i = 0; i < command.models.size(); ++i)
    models.push_back(EW_TRY(open_benched(command, i, observer.progress)));

  std::deque<Target> targets;
  std::deque<Artifact> artifacts;
  std::vector<std::vector<TimedModel>> by_device;
  for (const DeviceGroup& device : EW_TRY(open_devices(command.config.target, observer.notice))) {
    std::vector<TimedModel>& timed = by_device.emplace_back();
    for (const BenchedModel& model : models) {
      const Target& target = targets.emplace_back(EW_TRY(device.probe(*model.backend, model.engine)));
      EW_TRY(check_can_be_timed(target));
      timed.push_back({target, artifacts.emplace_back(
                                   EW_TRY(compile_for(target, model.opened, model.imported, {}, observer)))});
    }
  }

  const std::vector<TimingGoal> goals(models.size() > 1 && !command.is_concurrent ? models.size() : 0);
  std::vector<std::vector<Result<Speed>>> speeds(by_device.size());
  in_parallel(by_device.size(), [&](size_t i) {
    speeds[i] = benchmark({by_device[i], timing, goals}, observer.progress).speeds;
  });

  ResultList<BenchResults> list{.is_concurrent = command.is_concurrent};
  for (size_t i = 0; i < targets.size(); ++i) {
    const RunInfo run = RunInfo::of(models[i % models.size()].opened.path, targets[i], artifacts[i]);
    const Result<Speed>& speed = speeds[i / models.size()][i % models.size()];
    if (speed.ok()) {
      list.results.emplace_back(BenchResults{run, *speed});
    } else {
      list.results.emplace_back(FailedRun{
          run, command.is_concurrent ? speed.error() : speed.error().within("{}", run.model.string())});
    }
  }
  return list;
}

}  // namespace edgewise
