#pragma once

#include "engine/runtime/session.h"

namespace edgewise::runtime {

// Times each step's choices within whole runs, where its weights are as cold and its input as warm as they
// will be. Returns a choice for each step, or none if the plan has no answer for inputs of zeros.
Result<std::vector<int64_t>> tune(const Plan& plan, const SessionOptions& options,
                                  const Heartbeat& heartbeat);

}  // namespace edgewise::runtime
