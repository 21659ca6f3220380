#pragma once

#include "targets/backends/common/remote_folder.h"

namespace edgewise {

struct TimedStep {
  StepInfo step;
  double seconds = 0;
};
using TimedSteps = std::vector<TimedStep>;

// Makes them the engine's steps, and the timings' profile.
void enter_profile(const TimedSteps& steps, runner::Loaded& loaded, runner::Timings& timings);

// An engine that starts a vendor's program for every inference, or list of them.
class ToolEngine : public Engine {
 public:
  ToolEngine(std::unique_ptr<RemoteFolder> bench, Tool tool, const Artifact& artifact);

  bool is_resident() const final { return false; }
  using Engine::start;
  Awaited<runner::Timings> start(const runner::Schedule& schedule) final;

 protected:
  // One process.
  struct Call {
    std::vector<std::string> arguments;
    runner::NamedTexts files;  // as Stage takes them
    runner::TensorFiles inputs, outputs;
  };
  // What is still lacking of a timing. One process need not give it all.
  struct Lack {
    int64_t warmup_runs, runs;
    double seconds;
  };
  struct Lap {
    runner::Executed run;
    std::vector<double> seconds;  // as the tool gives them, without the warm-up
    std::optional<double> load_seconds, first_run_seconds;
  };

  virtual Result<Lap> time(const Lack& lack) const = 0;
  // Empty where the tool has none.
  virtual Result<TimedSteps> profile(double /*run_seconds*/) const { return TimedSteps(); }

  Result<runner::Executed> run_on_noise(const Call& call, double added_seconds = 0) const;

  std::unique_ptr<RemoteFolder> bench_;
  Tool tool_;
  std::vector<Port> inputs_, outputs_;

 private:
  Result<runner::Timings> follow(const runner::Schedule& schedule);
};

// One whose program reads and writes each tensor as a file of its bare elements.
class RawFileEngine : public ToolEngine {
 public:
  using ToolEngine::start;
  using ToolEngine::ToolEngine;

  Awaited<runner::Outputs> start(const runner::Samples& samples, std::span<const std::byte> bytes,
                                 const runner::Wanted& wanted) final;

 protected:
  virtual bool takes_lists() const { return false; }
  virtual Call call_for(int64_t inferences) const = 0;
  // That one process is given. Their files wait on the device's disk.
  int64_t most_inferences() const;
};

// The outputs of consecutive samples, as one.
Awaited<runner::Outputs> joined_outputs(std::vector<Awaited<runner::Outputs>> parts);

// For a target whose tool chooses its own threads.
inline void leave_threads_to_tool(Target& target) {
  target.threads = 0;
  target.pinned_cores.clear();
}

}  // namespace edgewise
