#pragma once

#include "targets/backends/common/profile.h"
#include "targets/backends/common/tool.h"

namespace edgewise {

// An engine that starts a vendor's program for every inference, or for every list of inferences.
class ToolEngine : public Engine {
 public:
  ToolEngine(Tool tool, const Artifact& artifact);
  // Gives the engine a folder on the device, with `file` in it.
  static Result<std::unique_ptr<Engine>> load(std::unique_ptr<ToolEngine> engine, Connection& link,
                                              const std::string& name, const FileBytes& file,
                                              std::span<const Path> other_files = {});

  bool is_resident() const final { return false; }
  // By default, the program reads and writes each tensor as a file of raw elements.
  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                 const runner::OutputSelection& wanted) override;
  Awaited<runner::Timings> start(const runner::Schedule& schedule) final;

 protected:
  // One process.
  struct Invocation {
    std::vector<std::string> arguments;
    runner::NamedTexts files;  // as runner::Stage takes them
    runner::TensorFiles inputs, outputs;
  };
  // What a timing still needs. One process need not give all of it.
  struct Remaining {
    int64_t warmup_runs, runs;
    double seconds;
  };
  struct Measurement {
    runner::Executed run;
    std::vector<double> seconds;  // of each inference after the warm-up, as the program reports them
    std::optional<double> load_seconds, first_run_seconds;
  };

  virtual Invocation invocation_for(int64_t inferences) const = 0;
  virtual bool takes_lists() const { return false; }
  virtual Result<Measurement> time(const Remaining& remaining) const = 0;
  // Empty where the program has no profiler.
  virtual Result<TimedSteps> profile(double /*run_seconds*/) const { return TimedSteps(); }

  // For one process. The inferences' files wait on the device's disk.
  int64_t max_inferences() const;
  Result<runner::Executed> run_on_noise(const Invocation& invocation, double added_seconds = 0) const;

  std::unique_ptr<EngineHandle> folder_;
  Tool tool_;
  std::vector<Port> inputs_, outputs_;

 private:
  Result<runner::Timings> measure(const runner::Schedule& schedule);
};

// Concatenates the outputs of consecutive samples.
Awaited<runner::Outputs> joined_outputs(std::vector<Awaited<runner::Outputs>> parts);

}  // namespace edgewise
