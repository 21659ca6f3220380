// The benchmark step: times artifacts on one device.
#pragma once

#include "evaluation/timing/interleave.h"

namespace edgewise {

struct BenchmarkArgs {
  std::span<const TimedModel> models;  // all on one device
  TimingOptions timing;
  // With a goal for each model, the models run in interleaved rounds, so that their speeds can be compared
  // with the first's. Without goals, they all run at once.
  std::vector<TimingGoal> goals;
};

struct Benchmark {
  std::vector<Result<Speed>> speeds;  // one for each model, since a model may fail alone
  std::string device;                 // which may be a replica of the device that was asked for
};

Benchmark benchmark(const BenchmarkArgs& args, const Progress& progress);

}  // namespace edgewise
