#pragma once

#include "evaluation/timing/rounds.h"

namespace edgewise {

// Times variants on one device in interleaved rounds, so that their speeds can be compared. The first is the
// baseline, and each has a goal. A variant fails alone; the whole call fails only if the device does.
Result<std::vector<Result<Speed>>> measure_interleaved(std::span<const TimedModel> timed_models,
                                                       std::vector<TimingGoal> goals,
                                                       const TimingOptions& options,
                                                       const Progress& progress);

}  // namespace edgewise
