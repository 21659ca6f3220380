#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// Our own CPU engine: plans, run by edgewise-runner.
const Backend& cpu_backend();

}  // namespace edgewise
