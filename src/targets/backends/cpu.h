#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// Our own engine: plans, run by edgewise-runner.
extern const Backend kCpuBackend;

}  // namespace edgewise
