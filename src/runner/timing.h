#pragma once

#include "runner/executor.h"
#include "runner/messages.h"

namespace edgewise::runner {

// `heartbeat` is called after every run.
Result<Timings> time_runs(Executor& executor, const Schedule& schedule, const Heartbeat& heartbeat);

}  // namespace edgewise::runner
