#pragma once

#include "evaluation/timing/rounds.h"

namespace edgewise {

// Times variants on one device in interleaved rounds, so that their speeds can be compared. The first is the
// baseline. There is a goal for each. One that fails does so alone, and the whole fails only with the device.
Result<std::vector<Result<Speed>>> measure_interleaved(std::span<const TimedModel> timed_models,
                                                       std::vector<TimingGoal> goals, const TimingPlan& plan,
                                                       const Progress& progress);

}  // namespace edgewise
