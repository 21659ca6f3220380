// What the readers of vendors' profiles share.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>

#include "runner/messages.h"

namespace edgewise {

struct TimedStep {
  StepInfo step;
  double seconds = 0;
};
using TimedSteps = std::vector<TimedStep>;

// Makes `steps` the engine's steps and the timings' profile.
void set_profile(const TimedSteps& steps, runner::Loaded& loaded, runner::Timings& timings);

// Visits the objects of a JSON array one at a time, so that a long array takes little memory. False if the
// text is no array, or if `visit` throws a JSON error.
bool for_each_record(std::string_view json, const std::function<void(const nlohmann::json&)>& visit);

}  // namespace edgewise
