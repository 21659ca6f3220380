#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// TensorRT engines, which the device's trtexec builds and runs.
const Backend& tensorrt_backend();

}  // namespace edgewise
