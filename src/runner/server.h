#pragma once

#include "runner/channel.h"

namespace edgewise::runner {

// Answers requests until the stream ends or falls out of step. A request that fails leaves it in step.
void serve(const Channel& channel);

}  // namespace edgewise::runner
