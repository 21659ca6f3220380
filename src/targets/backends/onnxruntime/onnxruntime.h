#pragma once

#include "targets/backends/backend.h"

namespace edgewise {

// The device's own ONNX Runtime, with any of its providers.
extern const Backend kOnnxRuntimeBackend;

}  // namespace edgewise
