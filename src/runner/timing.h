#pragma once

#include "base/stopwatch.h"
#include "runner/messages.h"

namespace edgewise::runner {

Result<Timings> time_session(Session& session, const Benchmark& request);

}  // namespace edgewise::runner
