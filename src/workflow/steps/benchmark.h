// The benchmark step: times artifacts on one device.
#pragma once

#include "evaluation/timing/interleave.h"

namespace edgewise {

struct Benchmark {
  std::vector<Result<Speed>> speeds;  // one for each model, since one may fail alone
  std::string device;                 // which may be a replica of the one that was asked for
};

// The models run in interleaved rounds, so that their speeds can be compared. The first is the baseline.
Result<Benchmark> benchmark(std::span<const TimedModel> models, const std::vector<TimingGoal>& goals,
                            const TimingOptions& timing, const Progress& progress);

}  // namespace edgewise
