#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// NVDLA's open-source compiler, on this machine, and its runtime, on the device.
extern const Backend kNvdlaBackend;

}  // namespace edgewise
