#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/target_flags.h"
#include "evaluation/timing/interleave.h"
#include "host/parallel.h"

namespace edgewise::cli {
namespace {

constexpr double kConcurrentSeconds = 10;

class BenchCommand : public Command {
 public:
  Help help() const override {
    return {"bench", "Measure latency, load time and memory",
            "edgewise bench model.onnx --threads 1 --profile"};
  }

  void declare(Flags& flags) override {
    flags.several({"MODEL", "", "ONNX or Caffe files, or plans", true}, paths_);
    flags.toggle("--profile", "Add the time of each layer and each type of operator", profiles_);
    flags.toggle("--concurrent",
                 fmt::format("Run the models at once, for --duration (default {})", kConcurrentSeconds),
                 is_concurrent_);
    model_.declare_options(flags);
    timing_.declare(flags);
    target_.declare(flags, TargetFlags::Takes::kDevices);
  }

  Result<Outcome> run(Console& console) override {
    plan_ = EW_TRY(timing_plan());
    for (size_t i = 0; i < paths_.size(); ++i) entrants_.push_back(EW_TRY(prepare(i)));
    ResultList<BenchResults> list{.is_concurrent = is_concurrent_};
    const std::vector<std::shared_ptr<Device>> devices = EW_TRY(target_.open_devices(console.notice()));
    for (const std::shared_ptr<Device>& device : devices) {
      for (const Entrant& entrant : entrants_) {
        const Target target = EW_TRY(Target::probe(device, *entrant.backend, entrant.request));
        EW_TRY(check_can_be_timed(target));
        artifacts_.push_back(EW_TRY(fit_or_recall(entrant.artifact, target, {}, console.notice())
                                        .within("{}", entrant.path.string())));
        targets_.push_back(target);
        list.results.emplace_back();
      }
    }
    const size_t models = entrants_.size();
    in_parallel(devices.size(), [&](size_t device) {
      time(std::span(list.results).subspan(device * models, models), device * models, console.progress());
    });

    return console.print(list, models > 1 || target_.gives_a_list());
  }

 private:
  struct Entrant {
    Path path;
    const Backend* backend;
    EngineRequest request;
    Artifact artifact;
  };

  Result<TimingOptions> timing_plan() const {
    TimingOptions plan = EW_TRY(timing_.plan());
    plan.schedule.profile = profiles_;
    if (!is_concurrent_) return plan;
    if (paths_.size() < 2)
      return invalid("--concurrent needs two models or more").hint("a model may be named twice");
    // With a count of runs, the slowest model would finish alone.
    if (timing_.runs || timing_.rounds || profiles_)
      return invalid("--concurrent takes no --runs, --rounds or --profile").hint("use --duration");
    if (timing_.duration == 0) plan.sustain(kConcurrentSeconds);
    return plan;
  }

  Result<Entrant> prepare(size_t index) const {
    const Backend* backend = EW_TRY(target_.backend(index, paths_.size()));
    EngineRequest request = EW_TRY(target_.request(index, paths_.size()));
    if (is_concurrent_) request.concurrent_engines = std::ssize(paths_);
    const OpenedModel opened = EW_TRY(model_.open(paths_[index], *backend));
    Artifact artifact = EW_TRY(opened.build(*backend));
    return Entrant{opened.path, backend, std::move(request), std::move(artifact)};
  }

  // Fills in the rows from `first` on.
  void time(std::span<std::variant<BenchResults, FailedRun>> rows, size_t first,
            const Progress& progress) const {
    std::vector<TimedModel> timed_models;
    timed_models.reserve(rows.size());
    for (size_t i = 0; i < rows.size(); ++i)
      timed_models.push_back({targets_[first + i], artifacts_[first + i]});
    const Result<std::vector<Result<Speed>>> speeds = measure(timed_models, progress);
    for (size_t i = 0; i < rows.size(); ++i) {
      const RunInfo run = RunInfo::of(entrants_[i].path, targets_[first + i], artifacts_[first + i]);
      const Result<Speed> speed = speeds.ok() ? (*speeds)[i] : speeds.error();
      if (speed.ok()) {
        rows[i] = BenchResults{run, *speed};
      } else {
        rows[i] =
            FailedRun{run, is_concurrent_ ? speed.error() : speed.error().within("{}", run.model.string())};
      }
    }
  }

  Result<std::vector<Result<Speed>>> measure(std::span<const TimedModel> timed_models,
                                             const Progress& progress) const {
    if (timed_models.size() > 1 && !is_concurrent_)
      return measure_interleaved(timed_models, std::vector<TimingGoal>(timed_models.size()), plan_, progress);
    const std::vector<Speed> speeds = EW_TRY(measure_speeds(timed_models, plan_, progress));
    return std::vector<Result<Speed>>(speeds.begin(), speeds.end());
  }

  ModelFlags model_{ModelFlags::Takes::kOnnxOrArtifact};
  TargetFlags target_;
  TimingFlags timing_;
  std::vector<std::string> paths_;
  bool profiles_ = false, is_concurrent_ = false;
  TimingOptions plan_;
  std::vector<Entrant> entrants_;
  std::vector<Target> targets_;      // for each row
  std::vector<Artifact> artifacts_;  // for each row
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace edgewise::cli
