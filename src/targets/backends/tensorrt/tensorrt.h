#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// Engines that the device's trtexec builds and runs.
extern const Backend kTensorRtBackend;

}  // namespace edgewise
