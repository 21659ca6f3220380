#include "cli/console.h"
#include "cli/model_flags.h"
#include "cli/shared_flags.h"
#include "measure/benchmark.h"

namespace edgewise::cli {
namespace {

class BenchCommand : public Command {
 public:
  Help help() const override {
    return {"bench", "Measure latency, load time and memory",
            "edgewise bench model.onnx --threads 1 --profile"};
  }

  void declare(Flags& flags) override {
    model_.declare_path(flags);
    flags.toggle("--profile", "Add the time of each layer and each type of operator", request_.profile);
    flags.integer({"--runs", "N",
                   fmt::format("Timed runs; default: at least {}, and {} s of them", request_.least_runs,
                               request_.least_seconds)},
                  runs_, 1, runner::kMaxRuns);
    flags.integer({"--warmup", "N", fmt::format("Runs before those (default {})", request_.warmup_runs)},
                  warmup_, 1, runner::kMaxRuns);
    model_.declare_options(flags);
    target_.declare(flags);
  }

  Result<Outcome> run(Console& console) override {
    request_.warmup_runs = warmup_.value_or(request_.warmup_runs);
    if (runs_) {
      request_.least_runs = *runs_;
      request_.least_seconds = 0;
    }
    const Target target = EW_TRY(target_.open());
    if (target.device->is_emulated()) {
      return invalid("device '{}' is emulated, so it is never timed", target.device->name())
          .hint("use run or eval there, and bench on real hardware");
    }
    const OpenedModel opened = EW_TRY(model_.open(*target.backend));
    const Artifact artifact = EW_TRY(opened.build(*target.backend));
    const Speed speed = EW_TRY(
        measure_speed(target, artifact, request_, console.progress()).within("{}", opened.path.string()));
    return console.print(BenchResults{{opened.path, target, artifact.notes}, speed});
  }

 private:
  ModelFlags model_{ModelFlags::Takes::kOnnxOrArtifact};
  TargetFlags target_;
  runner::Benchmark request_;
  std::optional<int64_t> runs_, warmup_;
};

}  // namespace

std::unique_ptr<Command> bench_command() { return std::make_unique<BenchCommand>(); }

}  // namespace edgewise::cli
