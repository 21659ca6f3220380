#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// Our own GPU engine: the same plans as on the CPU, run by edgewise-dynamic.
const Backend& opencl_backend();

}  // namespace edgewise
