#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// NVDLA's open-source compiler, on the host, and its runtime, on the device.
const Backend& nvdla_backend();

}  // namespace edgewise
