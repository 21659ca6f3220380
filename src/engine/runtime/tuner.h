#pragma once

#include "engine/runtime/session.h"

namespace edgewise::runtime {

// Times each step's choices within whole runs, so that the caches are in a realistic state. Returns a choice
// for each step, or none if the plan fails on inputs of zeros.
Result<std::vector<int64_t>> tune(const Plan& plan, const SessionOptions& options,
                                  const Heartbeat& heartbeat);

}  // namespace edgewise::runtime
