#pragma once

#include "runner/channel.h"

namespace edgewise::runner {

// Answers the host until its stream ends, falls out of step or falls silent. Nothing that it started or
// locked outlives that. It forks, so the process must have no other thread.
void serve(Channel host);

}  // namespace edgewise::runner
